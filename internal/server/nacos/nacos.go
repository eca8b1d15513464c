// Package nacos translates between Rollcall's domain and Nacos's protocols. It
// holds what grpcapi and httpapi have in common.
package nacos

// Each returns what convert makes of each item.
func Each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for n, item := range items {
		converted[n] = convert(item)
	}
	return converted
}

// Page returns one page of all. Pages count from 1, and those past the end are empty.
func Page[T any](all []T, number, size int) []T {
	before := max(number, 1) - 1
	if size <= 0 || before > len(all)/size {
		return nil
	}
	all = all[before*size:]
	return all[:min(size, len(all))]
}
