package timeline_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer/peertest"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const smallBudget = 64 << 10

func options(t *testing.T) timeline.Options {
	return timeline.Options{
		Path: filepath.Join(t.TempDir(), "timeline"), Budget: 16 << 20, Log: slog.New(slog.DiscardHandler),
	}
}

func open(t *testing.T, o timeline.Options) *timeline.Store {
	o.Metrics = prometheus.NewRegistry()
	store, err := timeline.Open(o)
	require.NoError(t, err)
	return store
}

// run starts f, and returns what stops it and waits for it.
func run(t *testing.T, f func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() { defer close(done); f(ctx) }()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}

func registered(i int) timeline.Event {
	return timeline.Event{
		Kind: timeline.Registered, Namespace: "public", Group: "G", Service: "orders",
		Instance: "127.0.0.1:80", Client: "c1", Detail: message.Detail{Text: strconv.Itoa(i)},
	}
}

func anything(timeline.Event) bool { return true }

func details(events []timeline.Event) (all []string) {
	for _, e := range events {
		all = append(all, e.Text)
	}
	return all
}

func contents(t *testing.T, store *timeline.Store) []string {
	return details(timeline.Merge(store, peertest.Alone()).Read(t.Context(), timeline.Filter{}, 100_000, anything).Events)
}

func TestEventsAreOnDiskWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := options(t)
		store := open(t, o)
		stop := run(t, store.Run)
		store.Record(registered(1))
		time.Sleep(time.Second)
		store.Record(registered(2))
		time.Sleep(time.Second)
		require.Equal(t, []string{"1", "2"}, contents(t, open(t, o)), "as after kill -9")

		store.Record(registered(3))
		stop()
		require.Equal(t, []string{"1", "2", "3"}, contents(t, open(t, o)), "as after a clean stop")
	})
}

func TestATornLineLosesOnlyItself(t *testing.T) {
	o := options(t)
	store := open(t, o)
	store.Record(registered(1))
	store.Record(registered(2))
	run(t, store.Run)()
	info, err := os.Stat(o.Path)
	require.NoError(t, err)
	require.NoError(t, os.Truncate(o.Path, info.Size()-10))

	store = open(t, o)
	store.Record(registered(3))
	run(t, store.Run)()
	require.Equal(t, []string{"1", "3"}, contents(t, open(t, o)))
}

func TestANewerFormatIsRefused(t *testing.T) {
	o := options(t)
	require.NoError(t, os.WriteFile(o.Path, []byte(`{"format":3}`+"\n"), 0o600))
	_, err := timeline.Open(o)
	require.ErrorContains(t, err, "run a newer version")
}

func TestAFullDiskLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		o := options(t)
		o.Log = slog.New(slog.NewTextHandler(&log, nil))
		// Writes to /dev/full fail as on a full disk.
		require.NoError(t, os.Symlink("/dev/full", o.Path+".new"))
		store := open(t, o)
		stop := run(t, store.Run)
		store.Record(registered(1))
		time.Sleep(time.Second)
		store.Record(registered(2))
		require.NoFileExists(t, o.Path)
		require.Equal(t, []string{"1", "2"}, contents(t, store))

		require.NoError(t, os.RemoveAll(o.Path+".new"))
		time.Sleep(10 * time.Second)
		require.Equal(t, []string{"1", "2"}, contents(t, open(t, o)))
		stop()
		require.Equal(t, 1, strings.Count(log.String(), "cannot be saved"))
		require.Equal(t, 1, strings.Count(log.String(), "saved again"))
	})
}

func TestAStormIsBoundedAndSparesConfigEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := options(t)
		o.Budget = smallBudget
		store := open(t, o)
		stop := run(t, store.Run)
		store.Record(timeline.Event{Kind: timeline.ConfigPublished, DataID: "app.yaml", Detail: message.Detail{Text: "published"}})
		for i := range 5000 {
			store.Record(registered(i))
			time.Sleep(2 * time.Millisecond)
		}
		stop()
		for _, kept := range [][]string{contents(t, store), contents(t, open(t, o))} {
			require.Less(t, len(kept), 400)
			require.Equal(t, "published", kept[0])
			require.Equal(t, "4999", kept[len(kept)-1])
		}
		info, err := os.Stat(o.Path)
		require.NoError(t, err)
		require.Less(t, info.Size(), int64(3*smallBudget))
	})
}

func TestTheLogKeepsNacosPhrasesAndCountsWhatItLeavesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		o := options(t)
		o.Log = slog.New(slog.NewJSONHandler(&log, nil))
		store := open(t, o)
		for i := range 1000 {
			store.Record(registered(i))
		}
		for _, cause := range []string{"deregistered", "silence"} {
			e := registered(0)
			e.Kind, e.Cause = timeline.Removed, cause
			store.Record(e)
		}
		run(t, store.Run)()

		counts, leftOut := map[string]int{}, 0
		for text := range strings.Lines(log.String()) {
			var line struct {
				Msg, Cause string
				Lines      int
			}
			require.NoError(t, json.Unmarshal([]byte(text), &line))
			counts[line.Msg+"|"+line.Cause]++
			leftOut += line.Lines
		}
		const service = "Service{namespace='public', group='G', name='orders'}"
		require.Equal(t, map[string]int{
			"Client change for service " + service + ", c1|":                      200,
			"Client remove for service " + service + ", c1|deregistered":          1,
			"Client remove for service " + service + ", c1|silence":               1,
			"[AUTO-DELETE-IP] service: " + service + ", ip: 127.0.0.1:80|silence": 1,
			"log lines were left out; see rollcall timeline|":                     1,
		}, counts)
		require.Equal(t, 800, leftOut)
	})
}

// Whatever a file holds, a store that opens on it keeps what it records next.
func FuzzFile(f *testing.F) {
	f.Add([]byte(`{"format":1}` + "\n" + `{"seq":7,"kind":"held"}` + "\n" + `{"seq":8,"ki`))
	f.Add([]byte(`{"seq":18446744073709551615}` + "\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		o := options(t)
		require.NoError(t, os.WriteFile(o.Path, text, 0o600))
		store, err := timeline.Open(o)
		if err != nil {
			require.ErrorContains(t, err, "run a newer version")
			return
		}
		store.Record(registered(-1))
		run(t, store.Run)()
		require.Contains(t, contents(t, open(t, o)), "-1")
	})
}
