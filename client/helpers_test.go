package client_test

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/client"
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

const patience = time.Minute

var orders = client.Service{Name: "orders"}

func connect(t *testing.T, address string, changes ...func(*client.Options)) *client.Client {
	t.Helper()
	opts := client.Options{
		Servers: []string{address}, IP: "127.0.0.7", App: "shop", Labels: map[string]string{"zone": "a"},
		Dir: t.TempDir(), Timeout: 20 * time.Second, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	for _, change := range changes {
		change(&opts)
	}
	c, err := client.New(opts)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func in(dir string) func(*client.Options) { return func(o *client.Options) { o.Dir = dir } }

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(10 * time.Millisecond) {
		require.False(t, time.Now().After(deadline), "never happened: %s", what)
	}
}

func publish(t *testing.T, c *client.Client, dataID, content string) {
	t.Helper()
	require.NoError(t, c.Publish(t.Context(), client.Key{DataID: dataID}, client.Publication{Content: content}))
}

func serverKey(dataID string) config.Key {
	return config.Key{Namespace: "public", Group: "DEFAULT_GROUP", DataID: dataID}
}

// awaitStatus waits until the server shows the one listener of a config so.
func awaitStatus(t *testing.T, n *nodetest.Node, dataID string, state listen.State, version int) (l listen.Listener) {
	t.Helper()
	eventually(t, "the server's status", func() bool {
		status, err := ops.ConfigStatus.Do(context.Background(), n.Ops(), auth.Caller{}, ops.ConfigWait{ConfigName: ops.NameConfig(serverKey(dataID))})
		require.NoError(t, err)
		if len(status.Listeners) == 1 {
			l = status.Listeners[0]
		}
		return l.State == state && l.Version == version
	})
	return l
}

func awaitAddrs(t *testing.T, s *client.Subscription, want ...string) {
	t.Helper()
	eventually(t, "the list", func() bool {
		instances, _ := s.Instances()
		same := len(instances) == len(want)
		for _, i := range instances {
			same = same && slices.Contains(want, i.Addr())
		}
		return same
	})
}
