package audit

import (
	"bytes"
	"context"
	"log/slog"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable/durabletest"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// A world is a cluster of one, in virtual time, whose audit log runs.
type world struct {
	*durabletest.Log
	t     *testing.T
	audit *Log
	// mixed says that a member is old, and doubt that the next command is not confirmed.
	mixed, doubt atomic.Bool
	// tamper runs a function as a command.
	tamper func(func(durable.Tx))
}

type worldCluster struct{ w *world }

func (c worldCluster) ID() string       { return "test" }
func (c worldCluster) Net() peer.Net    { return selfOnly{} }
func (c worldCluster) Log() durable.Log { return c.w }
func (c worldCluster) HasLeader() bool  { return !c.w.CutOff.Load() }

func (c worldCluster) AllKnow(context.Context, string) error {
	if c.w.mixed.Load() {
		return durable.ErrNotUpgraded
	}
	return nil
}

type selfOnly struct{ peer.Net }

func (selfOnly) Self() peer.Member { return peer.Member{ID: "a", Address: "127.0.0.1:8848"} }

func (w *world) Propose(ctx context.Context, kind string, payload []byte) ([]byte, error) {
	result, err := w.Log.Propose(ctx, kind, payload)
	if w.doubt.Swap(false) {
		return nil, durable.ErrInDoubt
	}
	return result, err
}

func inWorld(t *testing.T, o Options, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{Log: durabletest.NewLog(), t: t}
		o.Cluster, o.Logger = worldCluster{w}, slog.New(slog.DiscardHandler)
		w.audit = New(o)
		var next func(durable.Tx)
		w.Handle("test", func(tx durable.Tx, _ []byte) ([]byte, error) { next(tx); return nil, nil })
		w.tamper = func(f func(durable.Tx)) {
			next = f
			_, err := w.Propose(t.Context(), "test", nil)
			require.NoError(t, err)
		}
		go w.audit.Run(t.Context())
		test(t, w)
	})
}

// publish is a command that records a change of a config.
func (w *world) publish(user, dataID string) {
	require.NoError(w.t, w.audit.Prepare(w.t.Context()))
	w.tamper(func(tx durable.Tx) {
		require.NoError(w.t, w.audit.Append(tx, []timeline.Change{{Event: timeline.Event{
			Time: tx.Time(), Kind: timeline.ConfigPublished, Actor: user, Namespace: "prod", DataID: dataID,
			Detail: message.Detail(message.Join("join.colon", message.New("config.event-version", 1), message.Verbatim("说明 <b>\n\xff"))),
		}}}))
	})
}

func (w *world) read(user, dataID string) {
	w.audit.Note(Note{Stream: Reads, Remote: netip.MustParseAddr("127.0.0.9"), Event: timeline.Event{Kind: Read, Actor: user, DataID: dataID}})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) records(f Filter) (all []Record) {
	for r, err := range w.audit.All(w.t.Context(), f) {
		require.NoError(w.t, err)
		all = append(all, r)
	}
	return all
}

func (w *world) count(kinds ...timeline.Kind) int { return len(w.records(Filter{Kinds: kinds})) }

func (w *world) extent(stream Stream) Extent {
	status, err := w.audit.Status()
	require.NoError(w.t, err)
	return status.Streams[slices.Index(Streams, stream)]
}

func (w *world) head() Head {
	status, err := w.audit.Status()
	require.NoError(w.t, err)
	head, err := ParseHead(status.Head)
	require.NoError(w.t, err)
	return head
}

func (w *world) export(f Filter) string {
	var lines bytes.Buffer
	require.NoError(w.t, w.audit.Export(w.t.Context(), f, &lines))
	return lines.String()
}

func (w *world) requireSound() {
	w.t.Helper()
	stored, err := w.audit.Verify(w.t.Context(), w.head())
	require.NoError(w.t, err)
	exported, err := VerifyExport(bytes.NewBufferString(w.export(Filter{})), w.head(), false)
	require.NoError(w.t, err)
	require.Equal(w.t, stored, exported)
}
