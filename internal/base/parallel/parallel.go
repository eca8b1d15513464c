// Package parallel runs a function for many items at once.
package parallel

import "sync"

// Map returns what f gives for each item, each computed in a goroutine of its own.
func Map[T, R any](items []T, f func(T) R) []R {
	results := make([]R, len(items))
	var wg sync.WaitGroup
	for i, item := range items {
		wg.Go(func() { results[i] = f(item) })
	}
	wg.Wait()
	return results
}
