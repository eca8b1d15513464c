// Package wire holds what Nacos clients put on the wire: the gRPC envelope,
// the JSON messages inside it, and the shapes that the HTTP API shares with them.
package wire

import (
	"fmt"
	"strings"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
)

// The two gRPC methods. Nacos's proto file has no package.
const (
	UnaryService  = "Request"
	UnaryMethod   = "request"
	StreamService = "BiRequestStream"
	StreamMethod  = "requestBiStream"

	UnaryPath  = "/" + UnaryService + "/" + UnaryMethod
	StreamPath = "/" + StreamService + "/" + StreamMethod
)

// RollcallHeader is an HTTP/2 header on the answer to a server check, where no
// Nacos SDK looks. It tells our own client that the server has /api/v1.
const RollcallHeader = "rollcall"

// Field numbers of Payload, of its Metadata, of google.protobuf.Any and of a map entry.
const (
	fieldMetadata = 2
	fieldBody     = 3
	fieldType     = 3
	fieldHeaders  = 7
	fieldClientIP = 8
	fieldAnyValue = 2
	fieldMapKey   = 1
	fieldMapValue = 2
)

// maxHeaders bounds the header map. SDKs send about ten.
const maxHeaders = 256

// A Payload is the envelope of every gRPC message. It is coded by hand because
// generated code for a package-less "Payload" cannot be linked beside the Go SDK.
type Payload struct {
	Type     string // The bare class name, which alone says how to read Body.
	Headers  map[string]string
	ClientIP string // Declared by the client, so never proof of anything.
	Body     []byte // JSON.

	// Rest continues Body in an outgoing message. It is sent without copying,
	// which lets every subscriber share one encoded instance list.
	Rest [][]byte
}

// Header returns a header's value. Like Nacos, it ignores the name's case.
func (p *Payload) Header(name string) string {
	if v, ok := p.Headers[name]; ok {
		return v
	}
	for k, v := range p.Headers {
		if strings.EqualFold(k, name) {
			return v
		}
	}
	return ""
}

// Codec is the gRPC codec for *Payload.
type Codec struct{}

// Name returns the content subtype that SDKs use.
func (Codec) Name() string { return "proto" }

// Marshal encodes a *Payload. The result refers to its Body and Rest.
func (Codec) Marshal(v any) (mem.BufferSlice, error) {
	p, ok := v.(*Payload)
	if !ok {
		return nil, fmt.Errorf("cannot encode %T as a payload", v)
	}
	out := make(mem.BufferSlice, 0, 2+len(p.Rest))
	for _, part := range p.Encode() {
		out = append(out, mem.SliceBuffer(part))
	}
	return out, nil
}

// Encode returns the message in parts, among which are Body and Rest themselves.
func (p *Payload) Encode() [][]byte {
	parts := append(make([][]byte, 0, 2+len(p.Rest)), p.AppendEnvelope(make([]byte, 0, 48)), p.Body)
	return append(parts, p.Rest...)
}

// AppendEnvelope appends to b the part of the message that comes before Body.
func (p *Payload) AppendEnvelope(b []byte) []byte {
	size := len(p.Body)
	for _, part := range p.Rest {
		size += len(part)
	}
	var room [64]byte
	b = appendField(b, fieldMetadata, p.appendMetadata(room[:0]))
	b = appendLength(b, fieldBody, protowire.SizeTag(fieldAnyValue)+protowire.SizeBytes(size))
	return appendLength(b, fieldAnyValue, size)
}

func (p *Payload) appendMetadata(b []byte) []byte {
	b = appendField(b, fieldType, p.Type)
	for k, v := range p.Headers {
		b = appendField(b, fieldHeaders, appendField(appendField(nil, fieldMapKey, k), fieldMapValue, v))
	}
	if p.ClientIP != "" {
		b = appendField(b, fieldClientIP, p.ClientIP)
	}
	return b
}

func appendLength(b []byte, field protowire.Number, n int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.BytesType), uint64(n)) //nolint:gosec // A length is not negative.
}

func appendField[T string | []byte](b []byte, field protowire.Number, value T) []byte {
	return append(appendLength(b, field, len(value)), value...)
}

// Unmarshal decodes into a *Payload, which keeps no reference to data.
func (Codec) Unmarshal(data mem.BufferSlice, v any) error {
	p, ok := v.(*Payload)
	if !ok {
		return fmt.Errorf("cannot decode a payload into %T", v)
	}
	return p.Decode(data.Materialize())
}

// Decode reads a message. Body is then a part of data.
func (p *Payload) Decode(data []byte) error {
	*p = Payload{}
	return eachField(data, func(field protowire.Number, value []byte) error {
		switch field {
		case fieldMetadata:
			return eachField(value, p.readMetadata)
		case fieldBody:
			return eachField(value, p.readBody)
		}
		return nil
	})
}

// Peek is Decode for a reader that needs no headers and no copy: both results are parts of data.
func Peek(data []byte) (messageType, body []byte, err error) {
	err = eachField(data, func(outer protowire.Number, value []byte) error {
		if outer != fieldMetadata && outer != fieldBody {
			return nil
		}
		return eachField(value, func(inner protowire.Number, value []byte) error {
			if outer == fieldMetadata && inner == fieldType {
				messageType = value
			} else if outer == fieldBody && inner == fieldAnyValue {
				body = value
			}
			return nil
		})
	})
	return messageType, body, err
}

func (p *Payload) readBody(field protowire.Number, value []byte) error {
	if field == fieldAnyValue {
		p.Body = value
	}
	return nil
}

func (p *Payload) readMetadata(field protowire.Number, value []byte) error {
	switch field {
	case fieldType:
		p.Type = string(value)
	case fieldClientIP:
		p.ClientIP = string(value)
	case fieldHeaders:
		return p.readHeader(value)
	}
	return nil
}

func (p *Payload) readHeader(entry []byte) error {
	if len(p.Headers) >= maxHeaders {
		return fmt.Errorf("a payload may have at most %d headers", maxHeaders)
	}
	var key, val string
	err := eachField(entry, func(field protowire.Number, value []byte) error {
		switch field {
		case fieldMapKey:
			key = string(value)
		case fieldMapValue:
			val = string(value)
		}
		return nil
	})
	if p.Headers == nil {
		p.Headers = make(map[string]string)
	}
	p.Headers[key] = val
	return err
}

// eachField visits the length-delimited fields of a message and skips the others.
func eachField(b []byte, visit func(protowire.Number, []byte) error) error {
	for len(b) > 0 {
		field, kind, n := protowire.ConsumeTag(b)
		if n < 0 {
			return protowire.ParseError(n)
		}
		b = b[n:]
		n = protowire.ConsumeFieldValue(field, kind, b)
		if n < 0 {
			return protowire.ParseError(n)
		}
		if kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(b)
			if err := visit(field, value); err != nil {
				return err
			}
		}
		b = b[n:]
	}
	return nil
}
