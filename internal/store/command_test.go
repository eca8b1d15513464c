package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzDecodeCommand(f *testing.F) {
	whole := command{term: 3, id: proposalID{1, 2}, time: time.Unix(9, 9), kind: "add", payload: []byte("x")}.encode()
	f.Add(whole)
	f.Add(whole[:commandHeader+1])
	f.Fuzz(func(t *testing.T, raw []byte) {
		if c, err := decodeCommand(raw); err == nil {
			require.Equal(t, raw[1:], c.encode()[1:])
		}
	})
}
