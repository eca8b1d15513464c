package timeline_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer/peertest"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func change(index int, isCopy bool) timeline.Change {
	return timeline.Change{Index: uint64(index), Copy: isCopy, Event: timeline.Event{
		ID: fmt.Sprintf("%d-0-a", index), Time: time.Now(), Kind: timeline.ConfigPublished, Detail: message.Detail{Text: strconv.Itoa(index)},
	}}
}

func TestAChangeIsShownOnceThoughEveryNodeHasIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := peertest.NewNetwork()
		n1, merged := join(t, network, "n1")
		n2, _ := join(t, network, "n2")
		late, _ := join(t, network, "n3")
		for _, index := range []int{1, 2} {
			n1.RecordChange(change(index, true))
			n2.RecordChange(change(index, false))
		}
		require.Equal(t, []string{"1", "2"}, details(merged.Read(t.Context(), timeline.Filter{}, 10, anything).Events))
		network.SetLink("n1", "n2", false)
		page := merged.Read(t.Context(), timeline.Filter{}, 1, anything)
		require.Equal(t, []string{"2"}, details(page.Events), "it outlives the node that took the call")

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		n1.RecordChange(change(3, true))
		for _, index := range []int{1, 2, 3, 4} {
			late.RecordChange(change(index, true))
		}
		var followed []timeline.Event
		_ = merged.Follow(ctx, timeline.Filter{}, page, func(e timeline.Event) error { followed = append(followed, e); return nil })
		require.Equal(t, []string{"3", "4"}, details(followed))
	})
}

func TestTheFirstVersionIsSentNoCopies(t *testing.T) {
	network := peertest.NewNetwork()
	store, _ := join(t, network, "new")
	store.RecordChange(change(1, true))
	store.RecordChange(change(2, false))
	answer, err := network.Join("old").Call(t.Context(), peer.ID("new"), "timeline.older", []byte(`{"filter":{},"seq":4611686018427387904}`))
	require.NoError(t, err)
	require.NotContains(t, string(answer), `"1-0-a"`)
	require.Contains(t, string(answer), `"2-0-a"`)
}

func TestAChangeThatIsAppliedAgainIsKeptOnce(t *testing.T) {
	o := options(t)
	first := open(t, o)
	for _, index := range []int{1, 2, 1, 2} {
		first.RecordChange(change(index, false))
	}
	first.Flush()

	o.Metrics = nil
	second := open(t, o)
	for _, index := range []int{2, 3} {
		second.RecordChange(change(index, false))
	}
	second.Flush()
	file, err := os.ReadFile(o.Path)
	require.NoError(t, err)
	require.Equal(t, 3, bytes.Count(file, []byte(`"id"`)))
}
