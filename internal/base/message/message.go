// Package message keeps what the server tells people as a code with arguments,
// so that it can be worded in English or Chinese where it is shown. The words
// are in texts/, in the form that Load describes.
package message

import (
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/base/clip"
)

// maxArgument is the number of bytes that a message keeps of one argument.
const maxArgument = 1024

// A Message is a code with arguments. In JSON it is its English text alone, so one
// that is stored, or that goes to another node, is held as a Detail or a Coded.
type Message Coded

// Coded is a Message that keeps its code in JSON. Without a code it is text that
// no language changes: a name, a number, a user's words, or what an earlier version stored.
type Coded struct {
	// Text is the English.
	Text string  `json:"text,omitempty"`
	Code string  `json:"code,omitempty"`
	Args []Coded `json:"args,omitempty"`
}

// Detail is a Message to embed, where the JSON has the English under "detail".
type Detail struct {
	Text string  `json:"detail,omitempty"`
	Code string  `json:"detailCode,omitempty"`
	Args []Coded `json:"detailArgs,omitempty"`
}

// A Source has a message of its own, as errors of the package fault do.
type Source interface{ Worded() Message }

// Worded implements Source.
func (m Message) Worded() Message { return m }

// Worded implements Source.
func (c Coded) Worded() Message { return Message(c) }

// Worded implements Source.
func (d Detail) Worded() Message { return Message(d) }

// New returns the message of a code. An argument that is a Source, a duration or a
// bool is translated with it. Any other is kept as fmt.Sprint writes it.
func New(code string, args ...any) Message {
	m := Message{Code: code}
	for _, arg := range args {
		switch arg := arg.(type) {
		case Source:
			m.Args = append(m.Args, Coded(arg.Worded()))
		case interface{ Nanoseconds() int64 }:
			m.Args = append(m.Args, Coded{Text: fmt.Sprint(arg), Code: duration})
		case bool:
			m.Args = append(m.Args, Coded{Text: fmt.Sprint(arg), Code: "flag." + fmt.Sprint(arg)})
		default:
			m.Args = append(m.Args, Coded{Text: clip.Marked(fmt.Sprint(arg), maxArgument)})
		}
	}
	m.Text = english.Render(m)
	return m
}

// NewDetail is New for a Detail.
func NewDetail(code string, args ...any) Detail { return Detail(New(code, args...)) }

// Join lists messages, with the words of the code separator between them.
func Join(separator string, parts ...Message) Message {
	args := []any{New(separator)}
	for _, part := range parts {
		args = append(args, part)
	}
	return New(joined, args...)
}

// Verbatim returns text that no language changes.
func Verbatim(text string) Message { return Message{Text: text} }

// IsZero reports whether the message says nothing.
func (m Message) IsZero() bool { return m.Text == "" }

func (m Message) String() string { return m.Text }

// MarshalText implements encoding.TextMarshaler.
func (m Message) MarshalText() ([]byte, error) { return []byte(m.Text), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Message) UnmarshalText(text []byte) error {
	*m = Verbatim(string(text))
	return nil
}
