package node_test

import (
	"bufio"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const readinessPath = "/nacos/v1/console/health/readiness"

func fetch(t *testing.T, n *node.Node, path string) (int, string) {
	response, err := http.Get("http://" + n.HTTPAddress() + path)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}

func TestANodeIsReadyOnlyWithItsData(t *testing.T) {
	t.Parallel()
	lone := nodetest.Start(t)
	status, _ := fetch(t, lone.Node, readinessPath)
	require.Equal(t, http.StatusOK, status)
	_, metrics := fetch(t, lone.Node, "/metrics")
	require.Contains(t, metrics, "\nrollcall_ready 1\n")

	settings := lone.Settings
	settings.Listen, settings.DataDir = nodetest.Address(), t.TempDir()
	settings.Peers, settings.ClusterSecret = []string{settings.Listen, nodetest.Address()}, strings.Repeat("secret", 6)
	waiting, err := node.Start(settings, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	status, _ = fetch(t, waiting, readinessPath)
	assert.Equal(t, http.StatusInternalServerError, status)
	_, metrics = fetch(t, waiting, "/metrics")
	assert.Contains(t, metrics, "\nrollcall_ready 0\n")
	require.NoError(t, waiting.Stop())
}

func TestAFailedStartReleasesItsPortsAndItsDirectory(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	require.NoError(t, n.Stop())
	bad := n.Settings
	bad.TimelineWebhook = "not a URL"
	_, err := node.Start(bad, slog.New(slog.DiscardHandler))
	require.ErrorContains(t, err, "webhook")

	squatter, err := net.Listen("tcp", n.GRPCAddress())
	require.NoError(t, err)
	_, err = node.Start(n.Settings, slog.New(slog.DiscardHandler))
	require.ErrorContains(t, err, "--grpc-listen")
	require.NoError(t, squatter.Close())
	n.Restart()
}

func TestEventsReachTheWebhookAndAStreamDoesNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	var received sync.Map
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var delivery timeline.Delivery
		_ = json.NewDecoder(r.Body).Decode(&delivery) // A call that the stop cuts short is repeated.
		for _, e := range delivery.Events {
			received.Store(e.Kind, true)
		}
	}))
	t.Cleanup(receiver.Close)
	n := nodetest.Start(t, func(s *node.Settings) { s.TimelineWebhook = receiver.URL })
	require.Eventually(t, func() bool { _, told := received.Load(timeline.NodeStarted); return told }, time.Minute, 10*time.Millisecond)
	stream, err := http.Get(n.URL() + "/api/v1/timeline/stream")
	require.NoError(t, err)
	defer stream.Body.Close()
	first, err := bufio.NewReader(stream.Body).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "event: page\n", first)

	require.NoError(t, n.Stop())
	require.False(t, n.Ready())
}
