package client

import (
	"context"
	"fmt"
	"sync/atomic"
)

// State is what became of the latest content that a Value has seen.
type State string

// The states. In all but Applied the Value keeps the last good one.
const (
	// Applied means that it is in force.
	Applied State = "APPLIED"
	// Rejected means that it did not parse or validate, or was deleted.
	Rejected State = "REJECTED"
	// Waiting means that only a part of a release has arrived.
	Waiting State = "WAITING"
	// HashConflict means that a new config is not the one that the new manifest names.
	HashConflict State = "HASH_CONFLICT"
)

// Status is a Value at one moment.
type Status[T any] struct {
	// Value is the last good one, and Source where it came from. For a set, Source
	// is that of the manifest, and Release the manifest's version.
	Value   T
	Source  Source
	Release int

	State State
	// Err says why the State is not Applied.
	Err error
}

// Value is configuration that is always whole and valid. It is replaced in one
// step, and must not be changed by those who read it.
type Value[T any] struct {
	status atomic.Pointer[Status[T]]
}

// Load returns the value in force. Call it once per unit of work: two calls may
// return different versions.
func (v *Value[T]) Load() T { return v.status.Load().Value }

// Status returns the value in force, and what became of the latest content.
func (v *Value[T]) Status() Status[T] { return *v.status.Load() }

// keep stays with the value in force.
func (v *Value[T]) keep(state State, err error) {
	var next Status[T]
	if old := v.status.Load(); old != nil {
		next = *old
	}
	next.State, next.Err = state, err
	v.status.Store(&next)
}

// NewValue follows a config until ctx ends. parse turns each new content into a
// value or refuses it, and the server is told which. The text of its error goes
// there too, so it should not quote secrets. NewValue fails if there is no good
// value to begin with.
func NewValue[T any](ctx context.Context, c *Client, key Key, parse func(content string) (T, error)) (*Value[T], error) {
	v := new(Value[T])
	ctx, stop := context.WithCancel(ctx)
	var first *watch
	err := c.watch(ctx, key, func(w *watch, config Config) {
		if v.status.Load() == nil {
			first = w
		}
		value, err := *new(T), ErrNotFound
		if config.Content != "" {
			value, err = parse(config.Content)
		}
		if err == nil {
			v.status.Store(&Status[T]{Value: value, Source: config.Source, State: Applied})
		} else {
			err = w.blame(config, err)
			v.keep(Rejected, err)
		}
		w.judged(config, err)
	})
	return v.started(ctx, stop, first, err)
}

// started returns the Value if it has had a good one. Otherwise it stops it, once
// the server knows of a rejection: the application is likely to exit.
func (v *Value[T]) started(ctx context.Context, stop context.CancelFunc, w *watch, err error) (*Value[T], error) {
	if err == nil {
		status := v.Status()
		if status.Source != "" {
			return v, nil
		}
		err = fmt.Errorf("%s is %s: %w", w.key.DataID, status.State, status.Err)
		_ = w.flush(ctx) // The application's own error matters more.
	}
	stop()
	return nil, err
}
