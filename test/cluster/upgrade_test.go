package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

// keepWriting publishes through all nodes in turn, until the result is called.
// That returns the configs whose writes were acknowledged.
func keepWriting(t *testing.T, c harness.Cluster) (stop func() []string) {
	var acknowledged []string
	var stopped atomic.Bool
	var writer sync.WaitGroup
	writer.Go(func() {
		for seq := 0; !stopped.Load(); seq++ {
			if dataID := "w" + strconv.Itoa(seq); c[seq%len(c)].Publish(dataID, contentOf(dataID)) == nil {
				acknowledged = append(acknowledged, dataID)
			}
			time.Sleep(50 * time.Millisecond)
		}
	})
	stop = func() []string { stopped.Store(true); writer.Wait(); return acknowledged }
	t.Cleanup(func() { stop() })
	return stop
}

func TestAClusterOfTheReleasedVersionRollsForward(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, func(n *harness.Node) { n.Binary = harness.Released(t) })
	c.Start()
	sdk := gosdk.Naming(t, c.Addrs())
	serving := []*harness.Provider{harness.NewProvider(t)}
	gosdk.Register(t, sdk, "orders", serving[0])
	watch := gosdk.Subscribe(t, gosdk.Naming(t, c.Addrs()), "orders")
	publish(t, c[0], "precious", precious)
	stop := keepWriting(t, c)

	// work uses every node, whatever its version. Each round leaves an instance drained for the later ones.
	var stored []string
	work := func() {
		awaitWell(t, c)
		for _, n := range c {
			drained, fixed := harness.NewProvider(t), harness.NewProvider(t)
			harness.Eventually(t, "a persistent instance on "+n.IP, func() error {
				form := url.Values{"serviceName": {"stored"}, "ip": {fixed.IP}, "port": {strconv.Itoa(fixed.Port)}, "ephemeral": {"false"}}
				_, err := call(n, http.MethodPost, "/nacos/v1/ns/instance", form)
				return err
			})
			stored = append(stored, fixed.Addr)
			publish(t, n, "doomed", fixed.Addr)
			harness.Eventually(t, "a deletion on "+n.IP, func() error {
				_, err := call(n, http.MethodDelete, "/nacos/v1/cs/configs?group=DEFAULT_GROUP&dataId=doomed", nil)
				return err
			})
			gosdk.Register(t, gosdk.Naming(t, c.Addrs()), "orders", drained)
			n.WaitHealthy("orders", append(harness.Addrs(serving), drained.Addr)...)
			harness.Eventually(t, "a drain on "+n.IP, func() error {
				_, body, err := n.Do(http.MethodPost, "/api/v1/drain?service=orders&timeout=1s&address="+drained.Addr, nil)
				if err == nil && !strings.Contains(body, `"drained"`) {
					err = errors.New(body)
				}
				return err
			})
			for _, other := range c {
				other.WaitHealthy("orders", harness.Addrs(serving)...)
			}
		}
		for _, n := range c {
			n.WaitHealthy("stored", stored...)
		}
		watch.Wait(harness.Addrs(serving)...)
	}
	// restart takes a node out as the manual says, and has meanwhile run while it is away.
	restart := func(n *harness.Node, binary string, meanwhile func()) (log string) {
		harness.Eventually(t, n.IP+" to be safe to stop", func() error {
			if result := n.TryRun("cluster", "can-stop"); result.Code != 0 {
				return errors.New(result.Stdout + result.Stderr)
			}
			return nil
		})
		n.Stop()
		meanwhile()
		before := len(n.Log.String())
		n.Binary = binary
		n.Start()
		awaitWell(t, c)
		return n.Log.String()[before:]
	}
	current, nothing := harness.Binary(t), func() {}

	work()
	log := restart(c[0], current, func() { outrunTheLog(t, c[1]) })
	require.Contains(t, log, "installed a snapshot", "from an old leader")
	work()
	log = restart(c[0], current, func() { flipBit(t, c[0], "state.db", precious) })
	require.Contains(t, log, "state.db is damaged", "and only old nodes can repair it")
	restart(c[1], current, nothing)
	log = restart(c[2], c[2].Binary, func() { outrunTheLog(t, c[0]) })
	require.Contains(t, log, "installed a snapshot", "from a new leader")
	work()
	backup := filepath.Join(t.TempDir(), "old.backup")
	c[2].Run("backup", backup)
	require.Contains(t, c[0].TryRun("audit").Stderr, "has not begun", "while a member is old, and after it was down")
	restart(c[2], current, nothing)
	harness.Eventually(t, "the audit log to begin", func() error {
		if result := c[0].TryRun("audit"); result.Code != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	})
	work()
	log = restart(c[1], current, func() { outrunTheLog(t, c[0]) })
	require.Contains(t, log, "installed a snapshot", "with the audit log")
	c[2].Kill()
	c[2].Start()

	acknowledged := stop()
	require.NotEmpty(t, acknowledged)
	for i, dataID := range acknowledged {
		awaitConfig(t, c[i%len(c)], dataID, contentOf(dataID))
	}
	awaitCheck(t, c[0])
	require.Contains(t, c[0].Run("config", "list", "--deleted"), "doomed")
	head, changes := c[0].Run("audit", "head"), c[0].Run("audit", "--json", "--stream", "configs,services")
	require.Contains(t, changes, `"dataId":"large"`)
	for _, n := range c {
		harness.Eventually(t, "one audit log on "+n.IP, func() error {
			if result := n.TryRun("audit", "verify", "--head", head); result.Code != 0 {
				return errors.New(result.Stderr)
			}
			return nil
		})
	}
	for i, n := range c {
		awaitConfig(t, n, "precious", precious)
		require.Equal(t, i == 0, strings.Contains(n.Log.String(), "is damaged"), fmt.Sprint("node ", i))
	}
	restored := harness.NewNode(t)
	restored.Run("restore", backup, "--data-dir", restored.DataDir)
	restored.Start()
	awaitConfig(t, restored, "precious", precious)
}
