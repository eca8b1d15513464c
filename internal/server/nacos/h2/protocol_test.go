package h2_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

func usualFields(path string) []string {
	return []string{":method", "POST", ":scheme", "http", ":path", path, "content-type", "application/grpc", "te", "trailers"}
}

// block encodes names and values in turn.
func block(pairs ...string) []byte {
	var encoded bytes.Buffer
	encoder := hpack.NewEncoder(&encoded)
	for pair := range slices.Chunk(pairs, 2) {
		_ = encoder.WriteField(hpack.HeaderField{Name: pair[0], Value: pair[1], Sensitive: true})
	}
	return encoded.Bytes()
}

// await returns the next frame of one type, or nil if the connection ends first.
func await[F http2.Frame](r *raw) (found F) {
	for {
		frame, err := r.ReadFrame()
		if f, ok := frame.(F); ok || err != nil {
			return f
		}
	}
}

// requireReset also shows that the connection still serves.
func requireReset(t *testing.T, r *raw, code http2.ErrCode) {
	t.Helper()
	reset := await[*http2.RSTStreamFrame](r)
	require.NotNil(t, reset)
	require.Equal(t, code, reset.ErrCode)
	r.id = reset.StreamID
	require.NoError(t, errors.Join(r.open(unaryPath), r.WriteData(r.id, true, prefixed(3, []byte("one")))))
	require.Equal(t, prefixed(3, []byte("one")), await[*http2.DataFrame](r).Data())
}

func TestMalformedRequestsAreReset(t *testing.T) {
	usual := usualFields(unaryPath)
	large := strings.Repeat("x", 4000)
	var repeated bytes.Buffer
	encoder := hpack.NewEncoder(&repeated)
	for range 20 {
		require.NoError(t, encoder.WriteField(hpack.HeaderField{Name: "a", Value: large}))
	}
	for name, encoded := range map[string][]byte{
		"upper case":         block(slices.Concat(usual, []string{"Name", "x"})...),
		"space in a name":    block(slices.Concat(usual, []string{"a b", "x"})...),
		"line in a value":    block(slices.Concat(usual, []string{"a", "x\r\ny"})...),
		"connection":         block(slices.Concat(usual, []string{"connection", "keep-alive"})...),
		"te":                 block(slices.Concat(usual, []string{"te", "deflate"})...),
		"late pseudo-header": block(slices.Concat(usual, []string{":authority", "x"})...),
		"status":             block(slices.Concat([]string{":status", "200"}, usual)...),
		"two methods":        block(slices.Concat(usual[:2], usual)...),
		"no method":          block(usual[2:]...),
		"no scheme":          block(slices.Concat(usual[:2], usual[4:])...),
		"no path":            block(usual[:4]...),
		"empty path":         block(usualFields("")...),
		"large once decoded": append(block(usual...), repeated.Bytes()...),
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *server) {
				r := s.raw()
				require.NoError(t, r.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: encoded, EndHeaders: true}))
				require.NoError(t, r.WriteData(1, true, prefixed(3, []byte("bad"))), "what was under way is ignored")
				requireReset(t, r, http2.ErrCodeProtocol)
			})
		})
	}
}

func TestAStreamCannotDependOnItself(t *testing.T) {
	simulate(t, func(t *testing.T, s *server) {
		r := s.raw()
		require.NoError(t, r.WriteHeaders(http2.HeadersFrameParam{
			StreamID: 1, BlockFragment: block(usualFields(unaryPath)...), EndHeaders: true, Priority: http2.PriorityParam{StreamDep: 1},
		}))
		requireReset(t, r, http2.ErrCodeProtocol)
		require.NoError(t, errors.Join(r.open(unaryPath), r.WritePriority(r.id, http2.PriorityParam{StreamDep: r.id})))
		requireReset(t, r, http2.ErrCodeProtocol)
	})
}

func TestDataAfterTheEndOfAStreamIsRefused(t *testing.T) {
	simulate(t, func(t *testing.T, s *server) {
		r := s.raw()
		require.NoError(t, errors.Join(r.open(unaryPath), r.WriteData(r.id, true, prefixed(4, []byte("wait"))), r.WriteData(r.id, true, nil)))
		requireReset(t, r, http2.ErrCodeStreamClosed)
		require.NoError(t, r.WriteData(r.id, true, nil), "that call is answered")
		requireReset(t, r, http2.ErrCodeStreamClosed)
	})
}

func TestBreachesOfTheConnectionAreToldBeforeItEnds(t *testing.T) {
	for name, breach := range map[string]func(*raw) error{
		"reset of an idle stream":  func(r *raw) error { return r.WriteRSTStream(9, http2.ErrCodeCancel) },
		"window of an idle stream": func(r *raw) error { return r.WriteWindowUpdate(9, 1) },
		"data on an even stream":   func(r *raw) error { return r.WriteData(2, true, nil) },
		"stray continuation":       func(r *raw) error { return r.WriteContinuation(3, true, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *server) {
				var sent bytes.Buffer
				script := &raw{Framer: http2.NewFramer(&sent, nil), id: 1}
				require.NoError(t, errors.Join(script.open("/other/method"), breach(script))) // The refusal keeps the writer busy.
				r := s.raw()
				_, err := sent.WriteTo(r.socket)
				require.NoError(t, err)
				require.NotNil(t, await[*http2.HeadersFrame](r))
				goAway := await[*http2.GoAwayFrame](r)
				require.NotNil(t, goAway)
				require.Equal(t, http2.ErrCodeProtocol, goAway.ErrCode)
			})
		})
	}
}
