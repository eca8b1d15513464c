package client_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/client"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestAnEncryptedConfigArrivesAsTextAndIsKeptEncrypted(t *testing.T) {
	t.Parallel()
	n, dir, key := nodetest.Start(t), t.TempDir(), client.Key{DataID: "cipher-aes-db"}
	c := connect(t, n.HTTPAddress(), in(dir))
	publish(t, c, key.DataID, "first")
	value, err := client.NewValue(t.Context(), c, key, func(text string) (string, error) { return text, nil })
	require.NoError(t, err)
	require.Equal(t, "first", value.Status().Value)
	publish(t, c, key.DataID, "hush\nhush")
	awaitStatus(t, n, key.DataID, listen.Applied, 2)

	snapshot, err := os.ReadFile(filepath.Join(dir, "snapshots", "public", "DEFAULT_GROUP", key.DataID))
	require.NoError(t, err)
	require.NotContains(t, string(snapshot), "hush")
	require.NoError(t, n.Stop())
	offline, err := connect(t, n.Settings.Listen, in(dir)).Get(t.Context(), key)
	require.NoError(t, err)
	require.Equal(t, "hush\nhush", offline.Content)
}
