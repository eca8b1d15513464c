package cluster

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of TestFaultSchedules")
	seeds     = flag.Uint64("seeds", 1, "how many seeds TestFaultSchedules runs")
)

// A schedule does harm to three nodes while clients write. The seed decides what
// is done to whom and in which order; how that meets the writes is up to the machine.
type schedule struct {
	t      *testing.T
	random *rand.Rand
	nodes  harness.Cluster

	mu           sync.Mutex
	acknowledged []string
}

func TestFaultSchedules(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run("seed="+strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			s := &schedule{t: t, random: rand.New(rand.NewPCG(seed, 0)), nodes: harness.NewCluster(t, 3)}
			for _, n := range s.nodes {
				n.DataDir = filepath.Join(ownDisk(t), "data")
			}
			s.nodes.Start()
			stopWriting := s.write()
			faults := []func(){s.killOne, s.killAll, func() { s.bringBack(s.strandTheLeader()) }, s.leaveOneBehind, s.fillADisk, s.damageAFile, s.damageAFile}
			for _, i := range s.random.Perm(len(faults)) {
				faults[i]()
			}
			stopWriting()
			s.requireAllWrites()
			requireAnyNodeExpendable(t, s.nodes)
		})
	}
}

func TestAnOldLeaderWithALongTailCarriesTheQuorum(t *testing.T) {
	t.Parallel()
	s := &schedule{t: t, random: rand.New(rand.NewPCG(0, 0)), nodes: harness.StartCluster(t, 3)}
	s.strandTheLeader().Start()
	requireAnyNodeExpendable(t, s.nodes)
}

const diskSize = "size=1g"

func ownDisk(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, diskSize))
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

// onFullDisk shrinks the node's ownDisk to what it holds, for as long as meanwhile runs.
func onFullDisk(t *testing.T, n *harness.Node, meanwhile func()) {
	dir := filepath.Dir(n.DataDir)
	harness.Eventually(t, "the disk to shrink", func() error {
		var disk syscall.Statfs_t
		require.NoError(t, syscall.Statfs(dir, &disk))
		return syscall.Mount("", dir, "", syscall.MS_REMOUNT, fmt.Sprintf("nr_blocks=%d", disk.Blocks-disk.Bfree))
	})
	meanwhile()
	require.NoError(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT, diskSize))
}

func (s *schedule) write() (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var writers sync.WaitGroup
	for w, n := range s.nodes {
		writers.Go(func() {
			for seq := 0; ctx.Err() == nil; seq++ {
				s.publish(n, fmt.Sprintf("w%d-%d", w, seq))
				time.Sleep(150 * time.Millisecond)
			}
		})
	}
	return func() { cancel(); writers.Wait() }
}

func (s *schedule) publish(n *harness.Node, dataID string) {
	if n.Publish(dataID, contentOf(dataID)) == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.acknowledged = append(s.acknowledged, dataID)
	}
}

func (s *schedule) pick(fault string) *harness.Node {
	n := s.nodes[s.random.IntN(len(s.nodes))]
	s.t.Log(fault, n.IP)
	return n
}

func (s *schedule) pause() { time.Sleep(time.Duration(s.random.IntN(1500)) * time.Millisecond) }

// bringBack starts a node, at times only to kill it as it catches up, or to fill its disk then.
func (s *schedule) bringBack(n *harness.Node) {
	n.Launch()
	switch s.random.IntN(3) {
	case 0:
		s.pause()
		n.Kill()
		n.Launch()
	case 1:
		harness.Eventually(s.t, n.IP+" to listen", func() error {
			_, _, err := n.Do(http.MethodGet, "/nacos/v1/console/health/liveness", nil)
			return err
		})
		onFullDisk(s.t, n, s.pause)
	}
	n.WaitReady()
}

func (s *schedule) killOne() {
	n := s.pick("kill")
	n.Kill()
	s.pause()
	s.bringBack(n)
}

func (s *schedule) killAll() {
	s.t.Log("kill all")
	s.pause()
	killAtOnce(s.nodes)
	s.nodes.Start()
}

func killAtOnce(c harness.Cluster) {
	for _, n := range c {
		n.Signal(syscall.SIGKILL)
	}
	c.Kill()
}

// outrunTheLog writes more than the log keeps, so that a node which is down needs a snapshot.
func outrunTheLog(t *testing.T, through *harness.Node) {
	for i := range 4 {
		publish(t, through, "large", strings.Repeat(strconv.Itoa(i), 7<<20))
	}
}

func (s *schedule) leaveOneBehind() {
	n := s.pick("leave behind")
	n.Kill()
	outrunTheLog(s.t, except(s.nodes, n)[0])
	s.bringBack(n)
}

// strandTheLeader leaves it with a long tail that is never committed, and down while the others go on.
func (s *schedule) strandTheLeader() *harness.Node {
	old := leaderOf(s.t, s.nodes)
	s.t.Log("strand", old.IP)
	rest := except(s.nodes, old)
	killAtOnce(rest)
	var calls sync.WaitGroup
	for i := range 200 + s.random.IntN(200) {
		calls.Go(func() { s.publish(old, "stranded-"+strconv.Itoa(i)) })
	}
	time.Sleep(time.Second)
	old.Kill()
	calls.Wait()
	rest.Start()
	outrunTheLog(s.t, rest[0])
	return old
}

func (s *schedule) fillADisk() {
	n := s.pick("fill the disk of")
	onFullDisk(s.t, n, func() {
		publish(s.t, except(s.nodes, n)[0], "large", strings.Repeat("x", 2<<20))
		s.pause()
	})
}

// damageAFile harms one node at a time, since a node that has lost its log has lost its promises.
func (s *schedule) damageAFile() {
	awaitWell(s.t, s.nodes)
	name, how := []string{"state.db", "raft.db"}[s.random.IntN(2)], s.random.IntN(3)
	n := s.pick([]string{"flip bits in ", "zero pages of ", "halve "}[how] + name + " on")
	n.Kill()
	path := filepath.Join(n.DataDir, name)
	data, err := os.ReadFile(path)
	require.NoError(s.t, err)
	// Much of a file is unused, so the harm is done where a config is.
	for _, dataID := range s.sample(5) {
		at := max(0, strings.LastIndex(string(data[:min(len(data), 4<<20)]), dataID))
		switch page := at &^ 4095; how {
		case 0:
			data[at] ^= 1
		case 1:
			clear(data[page : page+4096])
		}
	}
	if how == 2 {
		data = data[:len(data)/2]
	}
	require.NoError(s.t, os.WriteFile(path, data, 0o600))
	n.Start()
	awaitWell(s.t, s.nodes)
}

// sample returns the latest writes that were acknowledged.
func (s *schedule) sample(count int) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.acknowledged[max(0, len(s.acknowledged)-count):])
}

func (s *schedule) requireAllWrites() {
	awaitWell(s.t, s.nodes)
	s.t.Logf("%d writes were acknowledged", len(s.acknowledged))
	require.NotEmpty(s.t, s.acknowledged)
	records := countRecords(s.t, s.nodes[0], "config-published", func(e event) string { return e.DataID })
	for _, dataID := range s.acknowledged {
		require.Equal(s.t, 1, records[dataID], "records of %s", dataID)
		for _, n := range s.nodes {
			content, err := n.Config(dataID)
			require.NoError(s.t, err)
			require.Equal(s.t, contentOf(dataID), content)
		}
	}
}

// requireAnyNodeExpendable holds can-stop to its word, for each node in turn. It restarts
// none, which might cure what it is to find.
func requireAnyNodeExpendable(t *testing.T, c harness.Cluster) {
	for _, n := range c {
		harness.Eventually(t, n.IP+" to be safe to stop", func() error {
			if result := n.TryRun("cluster", "can-stop", n.Addr()); result.Code != 0 {
				return fmt.Errorf("%s%s", result.Stdout, result.Stderr)
			}
			return nil
		})
		n.Freeze()
		for _, other := range except(c, n) {
			publish(t, other, "without", n.IP)
		}
		n.Thaw()
		awaitConfig(t, n, "without", n.IP)
	}
}
