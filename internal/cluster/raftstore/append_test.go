package raftstore

import (
	"context"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

func TestEntriesThatWaitAreBoundedAndGoWithTheirWriters(t *testing.T) {
	n := newGroup(t, 1, nil).nodes[0]
	entry := command{term: n.raft.CurrentTerm(), kind: "add", payload: []byte(`"a"`)}.encode()
	gaveUp, cancel := context.WithCancel(t.Context())
	cancel()
	n.appendLater(gaveUp, raft.Log{Data: entry}, make(chan error, 1))
	n.write("add", []byte(`"a"`))
	require.Equal(t, 1, n.count("a"))

	stuck, done := new(Store), make(chan error, 1) // Nothing takes its entries.
	for range maxPending + 1 {
		stuck.appendLater(t.Context(), raft.Log{Data: entry}, done)
	}
	require.ErrorIs(t, <-done, errBusy)
	require.Len(t, stuck.appends.waiting, maxPending)
}
