// Package fault defines the errors that callers can act on. They survive a
// trip between nodes, and each protocol turns them into its own codes once.
package fault

import (
	"errors"
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/base/message"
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

// Error is an error with a kind, a message and, for sentinels, a stable code.
type Error struct {
	Kind Kind   `json:"kind"`
	Code string `json:"code,omitempty"`
	// Message is the English of MessageCode with MessageArgs.
	Message     string          `json:"message"`
	MessageCode string          `json:"messageCode,omitempty"`
	MessageArgs []message.Coded `json:"messageArgs,omitempty"`
}

// New returns an error that callers tell apart by its kind alone. The code names its message.
func New(kind Kind, code string, args ...any) *Error {
	return (&Error{Kind: kind}).With(code, args...)
}

// Define returns a sentinel: an error that errors.Is recognises by its code, whatever
// message it was given later and whichever node raised it. Its own message is "error.CODE".
func Define(kind Kind, code string) *Error {
	return (&Error{Kind: kind, Code: code}).With("error." + code)
}

// With returns the error with a more specific message.
func (e *Error) With(code string, args ...any) *Error { return e.Saying(message.New(code, args...)) }

// Saying is With for a message that is at hand.
func (e *Error) Saying(m message.Message) *Error {
	return &Error{Kind: e.Kind, Code: e.Code, Message: m.Text, MessageCode: m.Code, MessageArgs: m.Args}
}

// Errorf is New for what only a Nacos protocol or a command says, and no page shows.
func Errorf(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Worded implements message.Source.
func (e *Error) Worded() message.Message {
	return message.Message{Text: e.Message, Code: e.MessageCode, Args: e.MessageArgs}
}

// Is reports whether target is the sentinel that e was made from.
func (e *Error) Is(target error) bool {
	t, ok := target.(*Error)
	return ok && t.Code != "" && t.Code == e.Code
}

// From gives any non-nil error a kind, keeping its whole English. An error
// that had none is Internal.
func From(err error) *Error {
	from := Error{Kind: Internal}
	if e, ok := errors.AsType[*Error](err); ok {
		from = *e
	}
	from.Message = err.Error()
	return &from
}

// KindOf returns the kind of err, or "" for nil.
func KindOf(err error) Kind {
	if err == nil {
		return ""
	}
	return From(err).Kind
}

// A FieldError is the refusal of one name or number, in a form from which a protocol
// can word it as its clients expect.
type FieldError struct {
	Err   error
	Field string
	// Blank is set if the value is empty, and Longest if it is longer than that.
	// Otherwise it holds something that is not allowed.
	Blank   bool
	Longest int
}

func (e *FieldError) Error() string { return e.Err.Error() }

func (e *FieldError) Unwrap() error { return e.Err }
