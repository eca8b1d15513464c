package timeline_test

import (
	"archive/zip"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer/peertest"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func eventsOf(t *testing.T, store *timeline.Store) []timeline.Event {
	return timeline.Merge(store, peertest.Alone()).Read(t.Context(), timeline.Filter{}, 1000, anything).Events
}

func TestArgumentsAreStoredBoundedAndCounted(t *testing.T) {
	o := options(t)
	o.Budget = smallBudget
	withArgument := func(size int) timeline.Event {
		nested := message.Coded{Code: "inner", Args: []message.Coded{{Text: strings.Repeat("x", size)}}}
		return timeline.Event{Service: "orders", Detail: message.Detail{Text: "short", Code: "outer", Args: []message.Coded{nested}}}
	}
	store := open(t, o)
	for range 200 {
		store.Record(withArgument(2 << 10))
	}
	store.Record(withArgument(1 << 20))
	store.Flush()

	events := eventsOf(t, open(t, o))
	require.Less(t, len(events), smallBudget*5/4/(2<<10))
	require.Equal(t, withArgument(2<<10).Detail, events[0].Detail)
	require.Equal(t, message.Detail{Text: "short"}, events[len(events)-1].Detail)
}

func TestEventsOfTheFirstReleaseReadAsTheyWereStored(t *testing.T) {
	archive, err := zip.OpenReader("../node/testdata/format1-killed/data.zip")
	require.NoError(t, err)
	defer archive.Close()
	stored, err := fs.ReadFile(archive, "timeline.jsonl")
	require.NoError(t, err)
	o := options(t)
	require.NoError(t, os.WriteFile(o.Path, stored, 0o600))

	events := eventsOf(t, open(t, o))
	require.Len(t, events, strings.Count(string(stored), `"seq"`))
	_, chinese := message.Load()
	var shown []string
	for _, e := range events {
		shown = append(shown, chinese.Render(e))
	}
	require.Equal(t, details(events), shown)
	require.Contains(t, shown, "version 2")
}
