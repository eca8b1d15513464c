// Package fault defines the errors that callers can act on. They survive a
// trip between nodes, and each door turns them into its own codes once.
package fault

import (
	"errors"
	"fmt"
)

// Kind says what a caller should do about an error.
type Kind string

// The kinds of error.
const (
	Invalid         Kind = "invalid"         // The input is wrong.
	NotFound        Kind = "not-found"       // The thing certainly does not exist.
	Exists          Kind = "exists"          // The thing exists already.
	Conflict        Kind = "conflict"        // The current state forbids the change.
	Unauthenticated Kind = "unauthenticated" // Credentials are missing or wrong.
	Forbidden       Kind = "forbidden"       // The caller lacks the right.
	TooLarge        Kind = "too-large"       // A limit of size or number was passed.
	Throttled       Kind = "throttled"       // A limit of rate was passed.
	Unavailable     Kind = "unavailable"     // This node cannot tell or cannot write now.
	Unsupported     Kind = "unsupported"     // Rollcall does not have the feature.
	Internal        Kind = "internal"        // A fault of the server.
)

// Error is an error with a kind and, for sentinels, a stable code.
type Error struct {
	Kind    Kind   `json:"kind"`
	Code    string `json:"code,omitempty"`
	Message string `json:"message"`
}

// Sentinel returns an error that errors.Is recognises by its code, whatever
// message it was given later and whichever node raised it.
func Sentinel(kind Kind, code, message string) *Error {
	return &Error{Kind: kind, Code: code, Message: message}
}

// Errorf returns an error that callers tell apart by its kind alone.
func Errorf(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// Withf returns the sentinel with a more specific message.
func (e *Error) Withf(format string, args ...any) *Error {
	return &Error{Kind: e.Kind, Code: e.Code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Is reports whether target is the sentinel that e was made from.
func (e *Error) Is(target error) bool {
	t, ok := target.(*Error)
	return ok && t.Code != "" && t.Code == e.Code
}

// From gives any non-nil error a kind, keeping its whole message. An error
// that had none is Internal.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return &Error{Kind: e.Kind, Code: e.Code, Message: err.Error()}
	}
	return &Error{Kind: Internal, Message: err.Error()}
}

// KindOf returns the kind of err, or "" for nil.
func KindOf(err error) Kind {
	if err == nil {
		return ""
	}
	return From(err).Kind
}
