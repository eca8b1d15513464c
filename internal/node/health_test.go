package node_test

import (
	"encoding/binary"
	"net"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func TestPersistentInstanceThroughSnapshotRestartAndAClosingPort(t *testing.T) {
	t.Parallel()
	n, ctx, anyone := nodetest.Start(t), t.Context(), auth.Caller{}
	provider := httptest.NewUnstartedServer(nil)
	defer provider.Close()
	provider.Start()
	addr := provider.Listener.Addr().(*net.TCPAddr)
	key := catalog.ServiceKey{Name: "ledger"}
	instance := catalog.Instance{
		Place:  catalog.Place{Addr: catalog.Addr{IP: addr.IP.String(), Port: addr.Port}, Cluster: "east"},
		Weight: 2.5, Healthy: true, Enabled: true, Metadata: catalog.NewMetadata(map[string]string{"role": "primary"}),
	}
	require.NoError(t, nodetest.Change(t, n, ops.Register, anyone, ops.ServiceInstance{ServiceKey: key, Instance: instance}))
	listed := func(t require.TestingT) catalog.Instance {
		detail, err := ops.GetService.Do(ctx, n.Ops(), anyone, key)
		require.NoError(t, err)
		require.Len(t, detail.Instances, 1)
		return detail.Instances[0].Instance
	}

	trimLogAndRestart(t, n)
	require.Equal(t, instance, listed(t))

	provider.Close()
	instance.Healthy = false
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		require.Equal(t, instance, listed(t))
		page, err := ops.ReadTimeline.Do(ctx, n.Ops(), anyone, ops.TimelineQuery{Kinds: []timeline.Kind{timeline.Unhealthy}, Limit: 10})
		require.NoError(t, err)
		require.Len(t, page.Events, 1)
		require.Equal(t, "TCP check: the port refuses connections", page.Events[0].Text)
	}, time.Minute, 50*time.Millisecond)

	n.Restart()
	require.Equal(t, instance, listed(t))
}

// trimLogAndRestart writes until a snapshot has replaced the start of the log.
func trimLogAndRestart(t *testing.T, n *nodetest.Node) {
	for range 10 {
		for i := range 5 {
			_, err := ops.PublishConfig.Do(t.Context(), n.Ops(), auth.Caller{}, ops.Publication{
				Key: config.Key{Namespace: "public", Group: "G", DataID: "filler"}, Content: strings.Repeat("x", 4<<20+i),
			})
			require.NoError(t, err)
		}
		require.NoError(t, n.Stop())
		log, err := bbolt.Open(filepath.Join(n.Settings.DataDir, "raft.db"), 0o600, &bbolt.Options{ReadOnly: true})
		require.NoError(t, err)
		trimmed := false
		require.NoError(t, log.View(func(tx *bbolt.Tx) error {
			trimmed = tx.Bucket([]byte("entries")).Get(binary.BigEndian.AppendUint64(nil, 1)) == nil
			return nil
		}))
		require.NoError(t, log.Close())
		n.Restart()
		if trimmed {
			return
		}
	}
	t.Fatal("the log was never trimmed")
}
