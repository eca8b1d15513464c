package backup

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer/peertest"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
)

// lone is a Cluster over a real store.
type lone struct {
	store  *raftstore.Store
	cutOff atomic.Bool
}

func (*lone) ID() string          { return "c1" }
func (*lone) Ancestors() []string { return nil }
func (*lone) Net() peer.Net       { return peertest.Alone() }

func (l *lone) Copy(_ context.Context, allowStale bool) (*raftstore.Copy, bool, error) {
	if l.cutOff.Load() && !allowStale {
		return nil, false, errors.New("out of touch")
	}
	state, err := l.store.Copy()
	return state, !l.cutOff.Load(), err
}

func TestScheduledBackupsRotate(t *testing.T) {
	node, dir := &lone{store: restored(t, encoded(t, manifest, records...))}, t.TempDir()
	// Time in the bubble begins at 2000-01-01.
	others := []string{"notes.txt", "rollcall-c0-19990101T000000Z.backup", "rollcall-c1-20990101T000000Z.backup"}
	for _, name := range append([]string{"rollcall-c1-19990101T000000Z.backup.1.partial"}, others...) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		require.NoError(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Unix(1, 0)))
	}
	synctest.Test(t, func(t *testing.T) {
		start := func() (*Schedule, func()) {
			metrics := prometheus.NewRegistry()
			s, err := NewSchedule(NewSource(node, seal.Keys{}, metrics), Plan{Dir: dir, Every: time.Hour, Keep: 3}, quiet, metrics)
			require.NoError(t, err)
			ctx, cancel := context.WithCancel(t.Context())
			var running sync.WaitGroup
			running.Go(func() { s.Run(ctx) })
			return s, func() { cancel(); running.Wait() }
		}
		after := func(d time.Duration, clocks ...string) {
			t.Helper()
			time.Sleep(d)
			synctest.Wait()
			want := others[:len(others):len(others)]
			for _, clock := range clocks {
				want = append(want, "rollcall-c1-20000101T"+clock+"00Z.backup")
			}
			require.ElementsMatch(t, want, names(t, dir))
		}
		_, stop := start()
		after(0, "0000")
		after(270*time.Minute, "0200", "0300", "0400")

		stop()
		s, stop := start()
		defer stop()
		after(0, "0200", "0300", "0400")
		require.EqualValues(t, time.Now().Add(-30*time.Minute).Unix(), testutil.ToFloat64(s.newest))

		node.cutOff.Store(true)
		after(5*time.Hour, "0200", "0300", "0400")
		require.Positive(t, testutil.ToFloat64(s.failures))
		node.cutOff.Store(false)
		after(time.Minute, "0300", "0400", "0931")
	})
}
