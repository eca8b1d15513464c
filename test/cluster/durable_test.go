package cluster

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

func contentOf(dataID string) string { return strings.Repeat(dataID+"\r\n", 40) }

// writeUntilKilled streams writes through all nodes, kills them all in the
// midst of it, and returns the configs whose writes were acknowledged.
func writeUntilKilled(t *testing.T, c harness.Cluster, round int) (acknowledged []string) {
	var mu sync.Mutex
	var killed atomic.Bool
	var writers sync.WaitGroup
	defer writers.Wait()
	defer killed.Store(true)
	for w := range 6 {
		writers.Go(func() {
			for seq := 0; !killed.Load(); seq++ {
				dataID := fmt.Sprintf("r%d-w%d-%d", round, w, seq)
				if c[w%len(c)].Publish(dataID, contentOf(dataID)) == nil {
					mu.Lock()
					acknowledged = append(acknowledged, dataID)
					mu.Unlock()
				}
			}
		})
	}
	enough := 10 + rand.IntN(50)
	harness.Eventually(t, "a stream of writes", func() error {
		mu.Lock()
		defer mu.Unlock()
		if len(acknowledged) < enough {
			return errors.New("too few so far")
		}
		return nil
	})
	for _, n := range c {
		n.Signal(syscall.SIGKILL)
	}
	c.Kill()
	killed.Store(true)
	writers.Wait()
	return acknowledged
}

func TestKillDuringWritesLosesNoneThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	for size, rounds := range map[int]int{1: 20, 3: 5} {
		t.Run(fmt.Sprintf("%d nodes, %d rounds", size, rounds), func(t *testing.T) {
			t.Parallel()
			c := harness.Cluster{harness.NewNode(t)}
			if size > 1 {
				c = harness.NewCluster(t, size)
			}
			var acknowledged []string
			for round := range rounds {
				c.Start()
				acknowledged = append(acknowledged, writeUntilKilled(t, c, round)...)
			}
			c.Start()
			awaitWell(t, c)
			t.Logf("%d writes were acknowledged", len(acknowledged))
			for i, dataID := range acknowledged {
				content, err := c[i%size].Config(dataID)
				require.NoError(t, err)
				require.Equal(t, contentOf(dataID), content)
			}
		})
	}
}

// smallDisk puts the node's data on a file system of its own. fill takes all
// the room that is left, and free gives it back.
func smallDisk(t *testing.T, n *harness.Node) (fill, free func()) {
	tightDisk(t, n, 48)
	filler := filepath.Join(n.DataDir, "..", "filler")
	fill = func() { require.ErrorIs(t, os.WriteFile(filler, make([]byte, 48<<20), 0o600), syscall.ENOSPC) }
	return fill, func() { require.NoError(t, os.Remove(filler)) }
}

func TestTheDiskFills(t *testing.T) {
	t.Parallel()
	n := harness.NewNode(t)
	fill, free := smallDisk(t, n)
	n.Start()
	publish(t, n, "limit", "10")
	fill()

	for range 2 {
		require.ErrorContains(t, n.Publish("limit", "20"), "the disk is full")
		awaitConfig(t, n, "limit", "10")
		provider, service := harness.NewProvider(t), "orders"+strconv.Itoa(n.PID())
		gosdk.Register(t, gosdk.Naming(t, []string{n.Addr()}), service, provider)
		n.WaitHealthy(service, provider.Addr)
		require.Contains(t, n.Run("cluster", "status"), "refuses writes: the disk is full")
		n.Restart() // It starts on a full disk too.
	}

	free()
	publish(t, n, "limit", "30")
	n.Restart()
	awaitConfig(t, n, "limit", "30")
}

func TestConfigsThemselvesFillTheDisk(t *testing.T) {
	t.Parallel()
	n := harness.NewNode(t)
	smallDisk(t, n)
	n.Start()
	content, written := strings.Repeat("x", 512<<10), 0
	var err error
	for ; err == nil; written++ {
		err = n.Publish(strconv.Itoa(written), content)
	}
	require.ErrorContains(t, err, "the disk is full")
	n.Restart()
	for i := range written - 1 {
		awaitConfig(t, n, strconv.Itoa(i), content)
	}
}

func TestALeaderWithAFullDiskStepsAside(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	var fills, frees [3]func()
	for i, n := range c {
		fills[i], frees[i] = smallDisk(t, n)
	}
	c.Start()
	full := slices.Index(c, leaderOf(t, c))
	fills[full]()
	content := strings.Repeat("x", 600<<10) // The node's reserve cannot take it twice.
	publish(t, c[(full+1)%3], "large", content)
	frees[full]()
	awaitConfig(t, c[full], "large", content)
	awaitWell(t, c)
}

func TestAPublishIsReadAtOnceOnAnotherNode(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	r := reader{node: c[1]}
	for i, fresh := 0, 0; fresh < 200; i++ {
		require.Less(t, i, 2000, "the node is out of touch most of the time")
		publish(t, c[0], "limit", strconv.Itoa(i))
		if got, err := c[1].Config("limit"); r.inTouch() {
			require.NoError(t, err)
			require.Equal(t, strconv.Itoa(i), got)
			fresh++
		}
	}
}

func TestAKillDuringASnapshotInstallNeedsNoRepair(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	c := harness.StartCluster(t, 3, l.host)
	late := c[2]
	late.Kill()
	content := strings.Repeat("x", 256<<10)
	for i := range 140 { // More than the log keeps.
		publish(t, c[0], "large"+strconv.Itoa(i%20), content+strconv.Itoa(i))
	}
	publish(t, c[0], "limit", "10")

	for _, n := range c[:2] {
		l.throttle(n, "8mbit")
	}
	late.Launch()
	var arriving []string
	harness.Eventually(t, "a snapshot to be arriving", func() error {
		if arriving, _ = filepath.Glob(filepath.Join(late.DataDir, "transfer-*")); len(arriving) == 0 {
			return errors.New("none yet")
		}
		return nil
	})
	late.Kill()
	require.NotContains(t, late.Log.String(), "installed a snapshot")

	for _, n := range c[:2] {
		l.on(n, "tc qdisc del dev eth0 root")
	}
	late.Start()
	awaitWell(t, c)
	awaitConfig(t, late, "limit", "10")
	require.Contains(t, late.Log.String(), "installed a snapshot")
	require.NoFileExists(t, arriving[0])
}
