package audit

import (
	"cmp"
	"hash/maphash"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/clip"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// A Note is something to record that no command does. Its time and node are filled in.
type Note struct {
	timeline.Event
	Stream Stream
	// Remote is where the call came from, and App what the caller calls itself.
	Remote netip.Addr
	App    string
}

// An allowance is how many notes of a stream one node records in a period. The rest are counted.
type allowance struct {
	// period is counted from midnight UTC.
	period time.Duration
	// alike bounds the notes that differ only in their time. If it is 1, repeats are not even counted.
	alike int
	// source bounds those of one user, or of one address without a user, so that one cannot use up the total.
	source, total int
	// firsts is how many pass those two because they are their user's first about a config. Otherwise a fleet
	// with one login, or a reader who keeps changing the name of its application, would leave reads unnamed.
	firsts int
}

var allowances = map[Stream]allowance{
	Admin:    {time.Hour, 1_000, 1_000, 5_000, 0},
	Services: {time.Hour, 100, 10_000, 20_000, 0},
	Logins:   {time.Hour, 1, 5_000, 20_000, 0},
	Failures: {time.Hour, 5, 100, 5_000, 0},
	Exports:  {time.Hour, 20, 500, 5_000, 0},
	Reads:    {24 * time.Hour, 1, 50_000, 200_000, 100_000},
}

const (
	// maxWaiting bounds the notes of a stream that wait for the log.
	maxWaiting = 20_000
	// maxNamed bounds the sources whose dropped notes are counted apart.
	maxNamed = 16
	// countPeriod is how long counts are gathered, so that they are no flood themselves.
	countPeriod = 10 * time.Minute
	// maxText bounds a name that no check has passed, and maxDeclared what a caller says of itself.
	maxText, maxDeclared = 256, 64
)

// notes are those of this node that are not in the log yet.
type notes struct {
	seed    maphash.Seed
	streams map[Stream]*noted
	wake    wake.Signal
	dropped *prometheus.CounterVec
	// counted is when turn last made records of the counts.
	counted time.Time
}

type noted struct {
	allowance
	mu sync.RWMutex
	// began is the start of the period, in which taken notes were let in. seen counts them by their hash.
	began time.Time
	taken int
	// excepted are those of them that came in as firsts.
	excepted int
	seen     map[uint64]uint16
	sources  map[source]int
	waiting  []Record
	dropped  map[source]int
}

// A source is a user, or else an address. The zero value stands for all others.
type source struct {
	user string
	addr netip.Addr
}

func (n *Note) source() source {
	switch addr := n.Remote.Unmap(); {
	case n.Actor != "" && n.Kind != LoginFailed: // Anyone can fail under a user's name.
		return source{user: n.Actor}
	case addr.Is6():
		return source{addr: netip.PrefixFrom(addr, 64).Masked().Addr()}
	default:
		return source{addr: addr}
	}
}

func newNotes(metrics prometheus.Registerer) *notes {
	n := &notes{
		seed: maphash.MakeSeed(), streams: map[Stream]*noted{}, wake: wake.NewSignal(), counted: time.Now(),
		dropped: metric.CounterVec(metrics, "rollcall_audit_dropped_total", "Logins, failures, reads and the like that this node counted, and did not record.", "stream"),
	}
	for stream, a := range allowances {
		n.streams[stream] = &noted{allowance: a, dropped: map[source]int{}}
		n.streams[stream].begin(time.Now())
		n.dropped.WithLabelValues(string(stream))
	}
	return n
}

// Note records something within its stream's allowance. It never waits for the log and never
// fails. A repeat of a read or a login costs a hash and a look-up. l may be nil.
func (l *Log) Note(note Note) {
	if l == nil {
		return
	}
	n, s := l.notes, l.notes.streams[note.Stream]
	key := maphash.Comparable(n.seed, struct {
		remote [16]byte
		texts  [11]string
	}{note.Remote.As16(), [...]string{
		string(note.Kind), note.Cause, note.Actor, note.Client, note.App, note.Namespace, note.Group, note.DataID, note.Service, note.Instance, note.Text,
	}})
	s.mu.RLock()
	repeat := s.alike == 1 && s.seen[key] > 0
	s.mu.RUnlock()
	if repeat {
		return
	}
	if s.take(key, maphash.Comparable(n.seed, [...]string{note.Actor, note.Namespace, note.Group, note.DataID}), &note) {
		n.wake.Send()
	} else {
		n.dropped.WithLabelValues(string(note.Stream)).Inc()
	}
}

// take reports false if it has only counted the note. subject is the hash of its user and config.
func (s *noted) take(key, subject uint64, note *Note) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	from, seen := note.source(), int(s.seen[key])
	spent := s.sources[from] >= s.source || s.taken >= s.total
	first := s.excepted < s.firsts && s.seen[subject] == 0
	switch {
	case seen > 0 && s.alike == 1:
		return true
	case seen >= s.alike || spent && !first || len(s.waiting) >= maxWaiting:
		if s.dropped[from] == 0 && len(s.dropped) >= maxNamed {
			from = source{}
		}
		s.dropped[from]++
		return false
	}
	if spent {
		s.excepted++
	}
	if first {
		s.seen[subject] = 1
	}
	s.seen[key]++
	s.sources[from]++
	s.taken++
	s.waiting = append(s.waiting, note.record())
	return true
}

// record holds on to no part of a request.
func (n *Note) record() Record {
	remote := ""
	if n.Remote.IsValid() {
		remote = n.Remote.Unmap().String()
	}
	r := recordOf(&n.Event, remote)
	r.Stream, r.Time, r.App, r.Client = n.Stream, time.Now(), clip.Start(n.App, maxDeclared), clip.Start(r.Client, maxDeclared)
	for _, text := range r.texts() {
		*text = strings.Clone(clip.Start(*text, maxText))
	}
	return r
}

func (s *noted) begin(now time.Time) {
	s.began, s.taken, s.excepted, s.seen, s.sources = now.Truncate(s.period), 0, 0, map[uint64]uint16{}, map[source]int{}
}

// turn begins the periods that are due, and now and then has the counts recorded.
func (n *notes) turn(now time.Time) {
	for _, s := range n.streams {
		s.mu.Lock()
		if !now.Truncate(s.period).Equal(s.began) {
			s.begin(now)
		}
		s.mu.Unlock()
	}
	if now.Sub(n.counted) >= countPeriod {
		n.counted = now
		n.count()
	}
}

// count makes records of what was dropped. While the queue is full, the counts go on growing.
func (n *notes) count() {
	for stream, s := range n.streams {
		s.mu.Lock()
		if len(s.dropped) > 0 && len(s.waiting) < maxWaiting {
			for _, from := range slices.SortedFunc(maps.Keys(s.dropped), source.compare) {
				detail := message.NewDetail("audit.dropped", s.dropped[from])
				note := Note{Stream: stream, Remote: from.addr, Event: timeline.Event{Kind: Upkeep, Cause: "dropped", Actor: from.user, Detail: detail}}
				s.waiting = append(s.waiting, note.record())
			}
			clear(s.dropped)
			n.wake.Send()
		}
		s.mu.Unlock()
	}
}

func (s source) compare(o source) int {
	return cmp.Or(cmp.Compare(s.user, o.user), s.addr.Compare(o.addr))
}

// next takes up to limit records out of the queues.
func (n *notes) next(limit int) (records []Record) {
	for _, stream := range Streams {
		if s := n.streams[stream]; s != nil {
			s.mu.Lock()
			take := min(len(s.waiting), limit-len(records))
			records, s.waiting = append(records, s.waiting[:take]...), s.waiting[take:]
			if len(s.waiting) == 0 {
				s.waiting = nil
			}
			s.mu.Unlock()
		}
	}
	return records
}

func (n *notes) waiting() (count int) {
	for _, s := range n.streams {
		s.mu.RLock()
		count += len(s.waiting)
		s.mu.RUnlock()
	}
	return count
}

// Record implements timeline.Recorder. Of the events that no command records, it notes what someone asked for.
func (l *Log) Record(e timeline.Event) {
	switch {
	case e.Kind == timeline.Backup, e.Kind == timeline.Freeze, e.Kind == timeline.SwitchChanged, e.Kind == timeline.AccessChanged,
		e.Kind == timeline.Membership && (e.Cause == "shed" || e.Cause == "rebalanced"):
		l.Note(Note{Stream: Admin, Event: e})
	case e.Kind == timeline.Edited, e.Kind == timeline.EditEnded, e.Kind == timeline.Drained, e.Kind == timeline.Undrained,
		e.Kind == timeline.Removed && e.Cause == "released":
		l.Note(Note{Stream: Services, Event: e})
	}
}
