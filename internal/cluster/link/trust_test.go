package link

import (
	"context"
	"log/slog"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

func TestANodeWithBothSecretsGetsOnWithThoseThatHaveEither(t *testing.T) {
	t.Parallel()
	const next = "the secret that comes next"
	both, err := NewTrust(next, secret, "node")
	require.NoError(t, err)
	trusts := []*Trust{trust(t, secret, "node"), both, trust(t, next, "node"), nil, trust(t, "the secret of a stranger", "node")}
	for i, own := range trusts {
		if own == nil {
			continue
		}
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		server := NewServer(own, func(context.Context, peer.ID, Request) ([]byte, error) { return nil, nil }, slog.New(slog.DiscardHandler))
		go func() { assert.NoError(t, server.Serve(listener)) }()
		for j, caller := range trusts {
			if caller != nil {
				_, err := client(t, caller, "node", listener.Addr().String()).Call(t.Context(), Request{Method: "echo"})
				require.Equal(t, max(i-j, j-i) <= 1, err == nil, "%d calls %d: %v", j, i, err) // Only neighbours in the list.
			}
		}
		require.NoError(t, server.Close())
	}
}
