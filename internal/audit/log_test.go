package audit

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func TestNothingIsStoredWhileAMemberIsOld(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		w.mixed.Store(true)
		w.publish("ann", "early")
		w.read("bob", "early")
		pass(time.Minute)
		require.Empty(t, w.head())
		_, err := w.audit.Sync(t.Context())
		require.ErrorIs(t, err, ErrNotBegun)

		w.mixed.Store(false)
		w.publish("ann", "late")
		pass(time.Minute)
		require.Equal(t, "late", w.records(Filter{User: "ann"})[0].DataID)
		require.Len(t, w.records(Filter{User: "bob"}), 1, "the read has waited")
		require.Contains(t, w.records(Filter{Streams: []Stream{Admin}})[0].Text, "kept for 365 days, within 512 MiB")
	})
}

func TestAReadIsRecordedOnceADayForEachReader(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		for range 23 {
			w.read("ann", "db")
			w.read("bob", "db")
			w.read("bob", "mq")
			pass(time.Hour)
		}
		require.Equal(t, 3, w.count(Read))
		require.Zero(t, testing.AllocsPerRun(100, func() { w.read("ann", "db") }))
		pass(time.Hour + time.Second)
		w.read("ann", "db")
		pass(time.Minute)
		require.Equal(t, 4, w.count(Read))
		require.Equal(t, 1, w.count(Upkeep), "a repeat is not counted as dropped")
	})
}

func TestNotesWaitForAQuorumAndAreWrittenOnce(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		w.publish("ann", "db")
		w.CutOff.Store(true)
		began := time.Now()
		for i := range maxWaiting + 7 {
			w.read("bob", strconv.Itoa(i))
		}
		require.Zero(t, time.Since(began))
		pass(time.Hour)
		require.Zero(t, w.extent(Reads).Records)

		w.doubt.Store(true)
		w.CutOff.Store(false)
		pass(countPeriod + time.Minute)
		require.EqualValues(t, maxWaiting+1, w.extent(Reads).Records)
		page, err := w.audit.Search(t.Context(), Filter{Streams: []Stream{Reads}}, "", 2)
		require.NoError(t, err)
		require.Equal(t, "7 more were counted and not recorded", page.Records[0].Text)
		require.Equal(t, "bob", page.Records[0].User)
		require.True(t, began.Equal(page.Records[1].Time), "a note keeps its time")
	})
}

func TestANodeThatStopsDuringAnElectionWritesItsNotes(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		w.publish("ann", "db")
		w.CutOff.Store(true)
		w.read("bob", "db")
		time.AfterFunc(gatherTime/2, func() { w.CutOff.Store(false) })
		w.audit.LastFlush(t.Context())
		require.Zero(t, w.audit.notes.waiting())
		require.EqualValues(t, 1, w.extent(Reads).Records)
	})
}

func TestAFloodPushesOutOnlyItsOwnKindAndIsCounted(t *testing.T) {
	inWorld(t, Options{Size: 16 << 20}, func(t *testing.T, w *world) {
		w.publish("ann", "db")
		fail := func(addr netip.Addr, app string) {
			w.audit.Note(Note{Stream: Failures, Remote: addr, App: app, Event: timeline.Event{Kind: LoginFailed, Actor: "ann"}})
		}
		const tries = 3000
		for i := range tries {
			fail(netip.MustParseAddr("127.6.6.6"), strconv.Itoa(i)+strings.Repeat("x", 1000))
		}
		fail(netip.MustParseAddr("127.0.0.7"), "honest")
		pass(countPeriod + time.Minute)
		require.Len(t, w.records(Filter{Address: "127.0.0.7"}), 1, "one source does not use up the allowance")
		flood := w.records(Filter{Address: "127.6.6.6"})
		require.Equal(t, strconv.Itoa(tries-(len(flood)-1)), flood[len(flood)-1].Args[0].Text)

		for hour := range 3 {
			for i := range 20_000 {
				fail(netip.AddrFrom4([4]byte{127, byte(hour), byte(i >> 8), byte(i)}), "")
				w.read("team", fmt.Sprint(hour, i))
			}
			pass(time.Hour)
		}
		for _, stream := range []Stream{Failures, Reads} {
			extent := w.extent(stream)
			require.LessOrEqual(t, extent.Bytes, extent.Limit)
			require.Greater(t, extent.Bytes, extent.Limit*9/10)
			require.NotZero(t, extent.Removed)
		}
		require.Zero(t, w.extent(Configs).Removed+w.extent(Admin).Removed)
		require.Len(t, w.records(Filter{Streams: []Stream{Configs}}), 1)
		told := w.records(Filter{Streams: []Stream{Failures}, Kinds: []timeline.Kind{Upkeep}})
		require.True(t, slices.ContainsFunc(told, func(r Record) bool { return r.Cause == causeDisplaced }))
		require.Less(t, len(told), 100, "the counts are no flood themselves")
	})
}

func TestAReaderWhoHasUsedUpTheAllowanceIsStillNamedForEachConfig(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		w.audit.notes.streams[Reads].source = 10
		for _, dataID := range []string{"cart", "db"} {
			for i := range 50 {
				w.audit.Note(Note{Stream: Reads, App: strconv.Itoa(i), Event: timeline.Event{Kind: Read, Actor: "ann", DataID: dataID}})
			}
		}
		pass(time.Minute)
		require.Len(t, w.records(Filter{User: "ann", DataID: "cart"}), 10)
		require.Len(t, w.records(Filter{User: "ann", DataID: "db"}), 1)
	})
}

func TestRecordsExpireAndTheRestStillVerifies(t *testing.T) {
	inWorld(t, Options{Keep: 2 * time.Hour}, func(t *testing.T, w *world) {
		w.publish("ann", "old")
		w.publish("ann", "old")
		early := w.head()
		w.publish("ann", "old")
		pass(25 * time.Hour)
		w.publish("ann", "new")
		require.Equal(t, 4, w.count(timeline.ConfigPublished))
		pass(time.Hour + 2*trimPeriod)
		left := w.records(Filter{Streams: []Stream{Configs}})
		require.Len(t, left, 2)
		require.Equal(t, "new", left[0].DataID)
		require.Equal(t, "3 records have expired, up to number 3", left[1].Text)
		w.requireSound()
		_, err := w.audit.Verify(t.Context(), early)
		require.ErrorContains(t, err, "no longer there")
	})
}

func TestSettingsStayUnlessGiven(t *testing.T) {
	inWorld(t, Options{Keep: 1000 * time.Hour, Size: 4 << 20}, func(t *testing.T, w *world) {
		for i := range 3000 {
			w.publish("ann", strconv.Itoa(i))
		}
		_, err := w.audit.configure(t.Context(), settings{Size: 1 << 20, Cluster: "other"})
		require.NoError(t, err)
		_, err = w.audit.trim(t.Context(), struct{}{})
		require.NoError(t, err)
		require.Equal(t, settings{1000 * time.Hour, 1 << 20, "other"}, *w.audit.settings.Load())
		require.LessOrEqual(t, w.extent(Configs).Bytes, Configs.share(1<<20))
		var causes []string
		for _, r := range w.records(Filter{Streams: []Stream{Admin}}) {
			causes = append(causes, r.Cause)
		}
		require.Equal(t, []string{"begun", "restored", "configured"}, causes)
		w.requireSound()
	})
}

func TestPagesAddUpToThePlainList(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		random, began := rand.New(rand.NewPCG(1, 2)), time.Now()
		for i := range 1200 {
			act := []func(string, string){w.publish, w.read}[random.IntN(2)]
			act([]string{"ann", "bob", "cy"}[random.IntN(3)], strconv.Itoa(i%400))
			pass(time.Duration(random.IntN(3)) * time.Second)
		}
		pass(time.Minute)
		all := w.records(Filter{})
		require.True(t, slices.IsSortedFunc(all, func(a, b Record) int { return a.Time.Compare(b.Time) }))
		since, until := began.Add(100*time.Second), began.Add(900*time.Second)
		for name, c := range map[string]struct {
			Filter
			keeps func(Record) bool
		}{
			"all":    {Filter{}, func(Record) bool { return true }},
			"user":   {Filter{User: "bob"}, func(r Record) bool { return r.User == "bob" }},
			"config": {Filter{DataID: "7"}, func(r Record) bool { return r.DataID == "7" }},
			"time":   {Filter{Since: since, Until: until}, func(r Record) bool { return !r.Time.Before(since) && r.Time.Before(until) }},
		} {
			var want, got []string
			for _, r := range all {
				if c.keeps(r) {
					want = append(want, r.Hash)
				}
			}
			for page, more := (Page{}), true; more; more = page.Next != "" {
				var err error
				page, err = w.audit.Search(t.Context(), c.Filter, page.Next, 97)
				require.NoError(t, err)
				require.NotEmpty(t, page.Records, name)
				for _, r := range page.Records {
					got = append(got, r.Hash)
				}
				w.audit.Note(Note{Stream: Admin, Event: timeline.Event{Kind: timeline.Backup}})
			}
			require.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)), name)
		}
		for _, page := range []string{"x", "1.2", "1.1.1.1.1.1.1.1", "-1.1.1.1.1.1.1"} {
			_, err := w.audit.Search(t.Context(), Filter{}, page, 1)
			require.ErrorContains(t, err, "names no page")
		}
	})
}

// Nodes of two versions must store the same bytes, and an export must verify for good.
func TestTheStoredFormIsFixed(t *testing.T) {
	r := Record{
		Time: time.Unix(1, 2).UTC(), Kind: "k", Cause: "c", User: "u", Address: "a", Client: "l", App: "p", Namespace: "n", Group: "g", DataID: "d",
		Service: "s", Instance: "i", Node: "o", Stream: Admin, Number: 3, Detail: message.NewDetail("audit.configs", 4),
	}
	want := "\x01" + strings.Repeat("\x00", 32) + "\x00\x00\x00\x00\x00\x00\x00\x03" + "\x00\x00\x00\x00\x3b\x9a\xca\x02" +
		"\x05admin\x01k\x01c\x01u\x01a\x01l\x01p\x01n\x01g\x01d\x01s\x01i\x01o" + "\x0daudit.configs\x00\x01" + "\x00\x014\x00"
	require.Equal(t, want, string(r.encode(nil)))
	for end := range len(want) {
		_, ok := decode([]byte(want[:end]))
		require.False(t, ok, end)
	}
	decoded, ok := decode([]byte(want))
	require.True(t, ok)
	decoded.Text = message.English(decoded.Detail)
	require.Equal(t, r, decoded)
}

func TestHealthChecksAreNotAudited(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		require.NoError(t, w.audit.Prepare(t.Context()))
		w.tamper(func(tx durable.Tx) {
			require.NoError(t, w.audit.Append(tx, []timeline.Change{
				{Event: timeline.Event{Time: tx.Time(), Kind: timeline.Unhealthy, Cause: "health-check", Service: "db"}},
				{Event: timeline.Event{Time: tx.Time(), Kind: timeline.Unhealthy, Cause: "operator", Service: "db", Client: "127.0.0.2"}, Remote: "127.0.0.3"},
			}))
		})
		kept := w.records(Filter{Service: "db"})
		require.Len(t, kept, 1)
		require.Equal(t, []string{"operator", "127.0.0.3", "127.0.0.2"}, []string{kept[0].Cause, kept[0].Address, kept[0].Client})
	})
}
