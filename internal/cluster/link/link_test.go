package link

import (
	"bytes"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

const secret = "a secret for tests only"

var errRefused = &fault.Error{Kind: fault.Conflict, Code: "refused", Message: "refused"}

func trust(t *testing.T, secret string, id peer.ID) *Trust {
	trust, err := NewTrust(secret, "", id)
	require.NoError(t, err)
	return trust
}

// serve starts the node "server", which echoes the caller, its cluster and the body.
func serve(t *testing.T) (address string, calls *atomic.Int32) {
	t.Parallel()
	calls = new(atomic.Int32)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := NewServer(trust(t, secret, "server"), func(_ context.Context, from peer.ID, r Request) ([]byte, error) {
		if calls.Add(1); r.Method == "refuse" {
			return nil, errRefused
		}
		return append([]byte(string(from)+" "+r.Cluster+" "), r.Body...), nil
	}, slog.New(slog.DiscardHandler))
	go func() { assert.NoError(t, server.Serve(listener)) }()
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	return listener.Addr().String(), calls
}

func client(t *testing.T, trust *Trust, expect peer.ID, address string) *Client {
	c := NewClient(trust, expect, func() []string { return []string{address} }, new(net.Dialer).DialContext)
	t.Cleanup(c.Close)
	return c
}

func TestCallsCarryTheCallerBodiesAndFaults(t *testing.T) {
	address, _ := serve(t)
	c := client(t, trust(t, secret, "caller"), "server", address)
	body := bytes.Repeat([]byte{0xff}, 5<<20)
	reply, err := c.Call(t.Context(), Request{Cluster: "c1", Method: "echo", Body: body})
	require.NoError(t, err)
	require.True(t, bytes.Equal(append([]byte("caller c1 "), body...), reply))

	_, err = c.Call(t.Context(), Request{Method: "refuse"})
	require.ErrorIs(t, err, errRefused)
	_, err = c.Call(t.Context(), Request{Method: "echo", Body: make([]byte, MaxMessage+1)})
	require.Equal(t, fault.TooLarge, fault.KindOf(err))
}

func TestAClientTalksOnlyToTheNodeItMeans(t *testing.T) {
	address, calls := serve(t)
	_, err := client(t, trust(t, secret, "caller"), "other", address).Call(t.Context(), Request{Method: "echo"})
	require.ErrorContains(t, err, "another node, server, answers")
	require.ErrorIs(t, err, peer.ErrUnreachable)
	require.ErrorIs(t, err, peer.ErrNotSent)

	_, err = client(t, trust(t, "another secret altogether", "caller"), "", address).Call(t.Context(), Request{Method: "echo"})
	require.ErrorContains(t, err, "different cluster secret")
	require.Zero(t, calls.Load())
}

func TestThePortRefusesCallersWithoutTheSecret(t *testing.T) {
	address, calls := serve(t)
	post := func(scheme string, certificates ...tls.Certificate) bool {
		config := trust(t, secret, "caller").tlsConfig("")
		config.Certificates = certificates
		transport := &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true}
		defer transport.CloseIdleConnections()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, scheme+"://"+address+pathPrefix+"echo", nil)
		require.NoError(t, err)
		response, err := transport.RoundTrip(request)
		if err != nil {
			return false
		}
		require.NoError(t, response.Body.Close())
		return response.StatusCode == http.StatusOK
	}
	require.False(t, post("http"))
	require.False(t, post("https"))
	require.False(t, post("https", trust(t, "another secret altogether", "caller").own))
	require.Zero(t, calls.Load())
	require.True(t, post("https", trust(t, secret, "caller").own))
}
