package client_test

import (
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/client"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func override(t *testing.T, c *client.Client, key client.Key, content string) (remove func()) {
	t.Helper()
	path := c.FailoverPath(key)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path+".new", []byte(content), 0o600))
	require.NoError(t, os.Rename(path+".new", path))
	return func() { require.NoError(t, os.Remove(path)) }
}

func TestEachSourceOfAReadAndAFirstStartOffline(t *testing.T) {
	t.Parallel()
	ctx, n, dir := t.Context(), nodetest.Start(t), t.TempDir()
	c := connect(t, n.HTTPAddress(), in(dir))
	plain, secret, brief := client.Key{DataID: ".."}, client.Key{DataID: "secret", NoSnapshot: true}, client.Key{DataID: "brief", MaxAge: time.Millisecond}
	read := func(c *client.Client, key client.Key) client.Config {
		t.Helper()
		config, err := c.Get(ctx, key)
		require.NoError(t, err)
		return config
	}
	for _, key := range []client.Key{plain, secret, brief} {
		publish(t, c, key.DataID, "1")
		require.Equal(t, client.Config{Content: "1", Source: client.FromServer}, read(c, key))
	}
	remove := override(t, c, plain, "\ufeff2\r\n")
	require.Equal(t, client.Config{Content: "\ufeff2\r\n", Source: client.FromFailover}, read(c, plain))
	remove()

	snapshots, err := filepath.Glob(filepath.Join(dir, "snapshots", "public", "DEFAULT_GROUP", "*"))
	require.NoError(t, err)
	require.Len(t, snapshots, 2, "the secret is not on the disk")
	info, err := os.Stat(snapshots[0])
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())

	require.NoError(t, n.Stop())
	offline := connect(t, n.Settings.Listen, in(dir))
	require.Equal(t, client.Config{Content: "1", Source: client.FromSnapshot}, read(offline, plain))
	for _, key := range []client.Key{secret, brief, {DataID: "never-read"}} {
		_, err := offline.Get(ctx, key)
		require.ErrorIs(t, err, client.ErrUnavailable, key.DataID)
	}
	value, err := client.NewValue(ctx, offline, plain, strconv.Atoi)
	require.NoError(t, err)
	require.Equal(t, client.Status[int]{Value: 1, Source: client.FromSnapshot, State: client.Applied}, value.Status())

	n.Restart()
	eventually(t, "the server's confirmation", func() bool { return value.Status().Source == client.FromServer })
	awaitStatus(t, n, plain.DataID, listen.Applied, 1)
}

func TestValidInvalidValid(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	c, key := connect(t, n.HTTPAddress()), client.Key{DataID: "limit"}
	publish(t, c, "limit", "1")
	value, err := client.NewValue(t.Context(), c, key, strconv.Atoi)
	require.NoError(t, err)
	require.Equal(t, client.Status[int]{Value: 1, Source: client.FromServer, State: client.Applied}, value.Status())
	awaitStatus(t, n, "limit", listen.Applied, 1)

	publish(t, c, "limit", "two")
	listener := awaitStatus(t, n, "limit", listen.Rejected, 2)
	require.Equal(t, 1, listener.Running)
	require.Contains(t, listener.Error, "invalid syntax")
	require.Equal(t, client.Rejected, value.Status().State)
	require.Equal(t, 1, value.Load())
	_, err = client.NewValue(t.Context(), c, key, strconv.Atoi)
	require.ErrorIs(t, err, strconv.ErrSyntax, "there is no good value to begin with")

	publish(t, c, "limit", "3")
	awaitStatus(t, n, "limit", listen.Applied, 3)
	require.Equal(t, client.Status[int]{Value: 3, Source: client.FromServer, State: client.Applied}, value.Status())
}

func TestFailoverFileOverridesAHealthyServer(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	c, key := connect(t, n.HTTPAddress()), client.Key{DataID: "limit"}
	publish(t, c, "limit", "1")
	value, err := client.NewValue(t.Context(), c, key, strconv.Atoi)
	require.NoError(t, err)

	remove := override(t, c, key, "99")
	awaitStatus(t, n, "limit", listen.Overridden, 1)
	publish(t, c, "limit", "2")
	require.Equal(t, c.FailoverPath(key), awaitStatus(t, n, "limit", listen.Overridden, 2).Error)
	require.Equal(t, client.Status[int]{Value: 99, Source: client.FromFailover, State: client.Applied}, value.Status())

	remove()
	awaitStatus(t, n, "limit", listen.Applied, 2)
	require.Equal(t, 2, value.Load())
}

func TestSlowCallbackBlocksNoOther(t *testing.T) {
	t.Parallel()
	c := connect(t, nodetest.Start(t).HTTPAddress())
	var slow, quick atomic.Value
	blocked, release := make(chan struct{}), make(chan struct{})
	require.NoError(t, c.Watch(t.Context(), client.Key{DataID: "k"}, func(config client.Config) error {
		if slow.Store(config.Content); config.Content == "1" {
			close(blocked)
			<-release
		}
		return nil
	}))
	require.NoError(t, c.Watch(t.Context(), client.Key{DataID: "k"}, func(config client.Config) error { quick.Store(config.Content); return nil }))
	publish(t, c, "k", "1")
	<-blocked
	publish(t, c, "k", "2")
	eventually(t, "the quick callback", func() bool { return quick.Load() == "2" })
	close(release)
	eventually(t, "the slow callback", func() bool { return slow.Load() == "2" })
}
