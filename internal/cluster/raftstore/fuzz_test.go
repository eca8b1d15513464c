package raftstore

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzDecodeCommand(f *testing.F) {
	f.Add(command{term: 1, time: time.Unix(1, 0), kind: "kind", payload: []byte("payload")}.encode())
	f.Fuzz(func(t *testing.T, raw []byte) {
		if c, err := decodeCommand(raw); err == nil {
			require.Equal(t, raw[1:], c.encode()[1:])
		}
	})
}
