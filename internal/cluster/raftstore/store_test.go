package raftstore

import (
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

var quiet = slog.New(slog.DiscardHandler)

func TestARestartServesAtOnceAndAppliesNothingTwice(t *testing.T) {
	n := newGroup(t, 1, nil).nodes[0]
	var wg sync.WaitGroup
	for range 100 {
		wg.Go(func() {
			_, err := n.add(t.Context(), "a")
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	n.stop()
	n.start()
	require.Equal(t, 100, n.count("a"), "before any election")
	count, err := n.add(t.Context(), "a")
	require.NoError(t, err)
	require.Equal(t, 101, count)
}

func TestARefusedCommandLeavesNoTrace(t *testing.T) {
	refusal := &fault.Error{Kind: fault.Conflict, Code: "refused", Message: "refused"}
	var called atomic.Bool
	n := newGroup(t, 1, func(s *Store) {
		s.Handle("spoil", func(tx durable.Tx, how []byte) ([]byte, error) {
			tx.Put("counters", "a", []byte("7"))
			tx.Delete("counters", "a")
			tx.Put("counters", "b", []byte("7"))
			tx.AfterCommit(func() { called.Store(true) })
			switch string(how) {
			case "panic":
				panic("on purpose")
			case "long key":
				tx.Put("counters", strings.Repeat("k", 40_000), nil)
				return nil, nil
			}
			return nil, refusal
		})
	}).nodes[0]
	n.write("add", []byte(`"a"`))
	digest := n.Status().Applied.Digest

	for how, kind := range map[string]fault.Kind{"error": fault.Conflict, "panic": fault.Internal, "long key": fault.Internal} {
		_, err := n.Propose(t.Context(), "spoil", []byte(how))
		require.Equal(t, kind, fault.KindOf(err), how)
		require.Equal(t, []int{1, 0}, []int{n.count("a"), n.count("b")}, how)
		require.Equal(t, digest, n.Status().Applied.Digest, how)
	}
	require.False(t, called.Load())
}

func TestScanAndEmptyValues(t *testing.T) {
	n := newGroup(t, 1, func(s *Store) {
		s.Handle("fill", func(tx durable.Tx, _ []byte) ([]byte, error) {
			for _, key := range []string{"", "a", "ab", "b"} {
				tx.Put("keys", key, nil)
			}
			return nil, nil
		})
	}).nodes[0]
	n.write("fill", nil)
	require.NoError(t, n.View(func(r durable.Reader) error {
		require.Equal(t, map[string][]byte{"a": {}, "ab": {}}, maps.Collect(r.Scan("keys", "a")))
		require.NotNil(t, r.Get("keys", ""))
		require.Nil(t, r.Get("keys", "c"))
		require.Empty(t, maps.Collect(r.Scan("never written", "")))
		return nil
	}))
}

func TestBadWritesNeverReachTheLog(t *testing.T) {
	n := newGroup(t, 1, nil).nodes[0]
	last := n.raft.LastIndex()
	_, err := n.Propose(t.Context(), "blob", make([]byte, maxCommandBytes+1))
	require.Equal(t, fault.TooLarge, fault.KindOf(err))
	_, err = n.Propose(t.Context(), "unheard of", nil)
	require.Error(t, err)
	require.Equal(t, last, n.raft.LastIndex())
}

func TestTheLogIsTrimmedByCountAndByBytes(t *testing.T) {
	g := newGroup(t, 1, shortLog)
	n := g.nodes[0]
	for range 50 {
		n.write("add", []byte(`"a"`))
	}
	g.eventually("trimmed by count", func() bool { return n.logLength() <= 16 })
	for range 6 {
		n.write("blob", make([]byte, 600<<10))
	}
	g.eventually("trimmed by bytes", func() bool { return n.logLength() <= 3 })
	count := n.count("a")
	n.stop()
	n.start()
	n.write("add", []byte(`"a"`))
	require.Equal(t, count+1, n.count("a"))
}

func TestAFailingDiskStallsWritesUntilItWorksAgain(t *testing.T) {
	g := newGroup(t, 1, nil)
	n := g.nodes[0]
	ballast := filepath.Join(n.dir, ballastFile)
	g.eventually("the ballast is laid", func() bool { _, err := os.Stat(ballast); return err == nil })
	var mended atomic.Bool
	done := make(chan error)
	go func() {
		done <- n.retryWrite("store.save-state", func() error {
			if mended.Load() {
				return nil
			}
			return syscall.ENOSPC
		})
	}()
	g.eventually("a refusal", func() bool { return n.Status().Refusal != "" })
	require.NoFileExists(t, ballast)
	_, err := n.add(t.Context(), "a")
	require.ErrorContains(t, err, syscall.ENOSPC.Error())

	mended.Store(true)
	require.NoError(t, <-done)
	count, err := n.add(t.Context(), "a")
	require.NoError(t, err)
	require.Equal(t, 1, count)
}

func TestASecondProcessIsRefused(t *testing.T) {
	n := newGroup(t, 1, nil).nodes[0]
	_, err := Open(n.dir, n.keys, quiet)
	require.ErrorIs(t, err, ErrLocked)
	require.ErrorContains(t, err, n.dir)
}

func TestADamagedOrNewerDirectoryIsRefused(t *testing.T) {
	write := func(name, content string) func(string) error {
		return func(dir string) error { return os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600) }
	}
	remove := func(name string) func(string) error {
		return func(dir string) error { return os.Remove(filepath.Join(dir, name)) }
	}
	for want, damage := range map[string]func(string) error{
		"a newer Rollcall wrote it in format 3": write(formatFile, "3\r\n"),
		"does not hold a version number":        write(formatFile, "two"),
		"raft.db is damaged: it is lost":        remove(logFile),
	} {
		t.Run(want, func(t *testing.T) {
			n := newGroup(t, 1, nil).nodes[0]
			require.NoError(t, n.raft.Snapshot().Error())
			n.stop()
			require.NoError(t, damage(n.dir))
			for range 2 {
				_, err := Open(n.dir, n.keys, quiet)
				require.ErrorContains(t, err, want)
			}
		})
	}
}

func TestFilesArePrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	s, err := Open(dir, seal.Keys{}, quiet)
	require.NoError(t, err)
	require.NoError(t, errors.Join(s.disk.layBallast(), s.Close()))
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		require.Zero(t, info.Mode().Perm()&0o077, path)
		return nil
	}))
}
