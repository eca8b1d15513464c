package journal

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

type table = distro.Update[ephemeral.Record]

var (
	kept, dropped = distro.Origin{Node: "a"}, distro.Origin{Node: "b"}
	orders        = &catalog.ServiceKey{Namespace: "public", Group: "shop", Name: "orders"}
)

func in(dir string) *File { return In(dir, seal.Keys{}, slog.New(slog.DiscardHandler)) }

func row(key string) record {
	return record{Key: key, Seq: 1, Value: &ephemeral.Record{Service: orders, Tombstone: &ephemeral.Tombstone{Covers: 7}}}
}

func loaded(t *testing.T, dir string) ephemeral.News {
	t.Helper()
	saved, found, err := in(dir).Load()
	require.NoError(t, err)
	require.True(t, found)
	for _, u := range saved.Updates {
		slices.SortFunc(u.Records, func(a, b record) int { return strings.Compare(a.Key, b.Key) })
	}
	return saved
}

func TestChangesAddUpToWholeTables(t *testing.T) {
	f := in(t.TempDir())
	_, found, err := f.Load()
	require.NoError(t, err)
	require.False(t, found)

	require.NoError(t, f.Save(ephemeral.News{Updates: []table{{Origin: dropped, Seq: 1, Records: []record{row("w")}}, {Origin: kept, Seq: 2, Records: []record{row("x"), row("y")}}}}))
	require.NoError(t, f.Save(ephemeral.News{Stamp: 9, Updates: []table{{Origin: kept, From: 2, Seq: 4, Records: []record{row("z"), {Key: "x"}}}}}))
	require.Equal(t, []distro.Cursor{{Origin: kept, Seq: 4}}, f.Cursors())
	require.Equal(t, ephemeral.News{Stamp: 9, Updates: []table{{Origin: kept, Seq: 4, Records: []record{row("y"), row("z")}}}}, loaded(t, f.dir))

	require.NoError(t, f.Save(ephemeral.News{Updates: []table{{Origin: kept, Seq: 9, Records: []record{row("v")}}}}))
	require.Equal(t, []record{row("v")}, loaded(t, f.dir).Updates[0].Records, "a whole table replaces the rows")
}

func TestDecisionsAddUp(t *testing.T) {
	f, decisions := in(t.TempDir()), []ephemeral.Decision{{Service: *orders, Enabled: 1}, {Service: *orders, Weight: 2}}
	for _, saved := range [][]ephemeral.Decision{decisions[:1], decisions[1:], nil} {
		require.NoError(t, f.Save(ephemeral.News{Decisions: saved}))
	}
	require.Equal(t, decisions, loaded(t, f.dir).Decisions)
}

func TestAnUnfinishedSaveCountsForNothing(t *testing.T) {
	f := in(t.TempDir())
	first := ephemeral.News{Stamp: 1, Updates: []table{{Origin: kept, Seq: 2, Records: []record{row("x")}}}}
	require.NoError(t, f.Save(first))
	before, err := os.ReadFile(f.path())
	require.NoError(t, err)
	many := make([]record, 5000)
	for i := range many {
		many[i] = row(fmt.Sprint(i))
	}
	require.NoError(t, f.Save(ephemeral.News{Stamp: 2, Updates: []table{{Origin: kept, From: 2, Seq: 3, Records: many}}}))
	whole, err := os.ReadFile(f.path())
	require.NoError(t, err)
	require.Greater(t, len(whole), 2*frameSize)

	for _, end := range []int{len(before) + 3, len(before) + frameHeader, len(before) + frameHeader + frameSize, len(whole) - 1} {
		for _, tail := range [][]byte{nil, slices.Repeat([]byte{0xff}, len(whole)-end), make([]byte, len(whole)-end+1)[1:]} {
			if torn := slices.Concat(whole[:end], tail); !slices.Equal(torn, whole) {
				require.NoError(t, os.WriteFile(f.path(), torn, 0o600))
				require.Equal(t, first, loaded(t, f.dir), "cut at %d", end)
			}
		}
	}
}

func TestTheFileIsBegunAnewWhenChangesOutweighItAndAfterAFailure(t *testing.T) {
	f := in(t.TempDir())
	large := row(strings.Repeat("x", 1<<20))
	save := func(seq uint64) error {
		u := table{Origin: kept, Seq: seq, Records: []record{large}}
		for _, c := range f.Cursors() {
			u.From = c.Seq
		}
		return f.Save(ephemeral.News{Stamp: clock.Stamp(seq), Updates: []table{u}})
	}
	for seq := range uint64(20) {
		require.NoError(t, save(seq+1))
		info, err := os.Stat(f.path())
		require.NoError(t, err)
		require.Less(t, info.Size(), int64(leastChanges+3<<20))
	}
	require.EqualValues(t, 20, loaded(t, f.dir).Stamp)

	require.NoError(t, os.Remove(f.path()))
	require.Error(t, save(21))
	require.Empty(t, f.Cursors())
	require.NoError(t, save(22))
	require.Equal(t, []record{large}, loaded(t, f.dir).Updates[0].Records)
}

// everyField has no zero field, so that a renamed one would be missed.
func everyField() ephemeral.News {
	addr := catalog.Addr{IP: "127.0.0.7", Port: 8080}
	claim := &ephemeral.Claim{
		Instance: catalog.Instance{
			Place: catalog.Place{Addr: addr, Cluster: "east"}, ID: "id", Weight: 2.5, Healthy: true, Enabled: true, Ephemeral: true,
			Metadata: catalog.NewMetadata(map[string]string{"zone": "甲", "long": strings.Repeat("v", 200)}),
		},
		Publisher:  &ephemeral.Publisher{Session: "session", IP: "127.0.0.8", App: "app", Agent: "agent", User: "user"},
		Registered: 1, Vouched: 2, Beats: true, Overdue: true, Silent: true, Hold: eviction.Closed, HeldSince: 3,
	}
	origin := distro.Origin{Node: "a", Boot: 4}
	return ephemeral.News{
		From: origin, Wall: time.Unix(1_800_000_000, 5).UTC(), Stamp: 6, Freeze: ephemeral.Freeze{Stamp: 7, Left: 8, Until: 9},
		Updates: []table{{Origin: origin, Seq: 10, Digest: 11, Pulse: 12, Age: 13, Ended: true, Working: true, Records: []record{
			{Key: "claim", Seq: 14, Value: &ephemeral.Record{Service: orders, Claim: claim}},
			{Key: "tombstone", Seq: 15, Value: &ephemeral.Record{Service: orders, Tombstone: &ephemeral.Tombstone{Addr: addr, Covers: 16, Beats: 17, Gone: 18}}},
		}}},
	}
}

// The file never changes. Format 1 is opened by the tests of package node.
func TestFormat2Opens(t *testing.T) {
	require.Equal(t, everyField(), loaded(t, filepath.Join("testdata", "format2")))
}

func everyFieldOfFormat3() ephemeral.News {
	news := everyField()
	news.Deferred = []ephemeral.Deferred{{Node: "a", Stamp: 19, Change: []byte(`{"drain":{}}`)}}
	news.Updates[0].Records[0].Value.Claim.Control = &ephemeral.Control{Answer: eviction.Accepted, At: 20}
	return news
}

func TestFormat3Opens(t *testing.T) {
	require.Equal(t, everyFieldOfFormat3(), loaded(t, filepath.Join("testdata", "format3")))
}

func TestAnEmptyPublisherIsNotLost(t *testing.T) {
	f := in(t.TempDir())
	news := ephemeral.News{Updates: []table{{Origin: kept, Records: []record{{Key: "k", Value: &ephemeral.Record{Service: orders, Claim: &ephemeral.Claim{Publisher: &ephemeral.Publisher{}}}}}}}}
	require.NoError(t, f.Save(news))
	require.Equal(t, news, loaded(t, f.dir))
}

func TestANewerFileIsRefused(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, fileName), fmt.Appendf(nil, firstLine+"changed", sealedFormat+1), 0o600))
	_, _, err := in(dir).Load()
	require.ErrorContains(t, err, "run a newer Rollcall")
}

func TestADamagedFileIsSetAside(t *testing.T) {
	for _, c := range []struct{ name, content string }{
		{fileName, fmt.Sprintf(firstLine, format) + "damaged data"},
		{fileName, string(make([]byte, 64<<10))},
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, c.name), []byte(c.content), 0o600))
		_, found, err := in(dir).Load()
		require.NoError(t, err)
		require.False(t, found)
		require.FileExists(t, filepath.Join(dir, "damaged", c.name))
	}
}
