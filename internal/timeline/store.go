package timeline

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/rollcall-registry/rollcall/internal/base/clip"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/base/wake"
)

const (
	// flushPeriod keeps the file and the log well under a second behind.
	flushPeriod = 250 * time.Millisecond
	// entryOverhead is what an entry takes in memory beside its text.
	entryOverhead = 256
	// maxSeq is above the number of any entry.
	maxSeq  = 1 << 62
	maxText = 1024
	// maxArguments bounds the bytes of a detail's arguments, and argumentOverhead is what each takes beside its text.
	maxArguments, argumentOverhead = 4 * maxText, 56
)

// An entry is an event and its place in this node's order. It never changes.
type entry struct {
	Seq uint64 `json:"seq"`
	Event
	// Copy is that of a Change.
	Copy bool `json:"copy,omitempty"`
}

func (e *entry) size() int {
	return entryOverhead + len(e.ID) + len(e.Cause) + len(e.Text) + len(e.Code) + sizeOf(e.Args) + len(e.Actor) + len(e.Client) +
		len(e.Namespace) + len(e.Group) + len(e.Service) + len(e.DataID) + len(e.Instance)
}

func sizeOf(args []message.Coded) (size int) {
	for _, arg := range args {
		size += argumentOverhead + len(arg.Text) + len(arg.Code) + sizeOf(arg.Args)
	}
	return size
}

// Options are the settings of a Store.
type Options struct {
	// Path is the store's file. Its directory exists.
	Path string
	// Budget is how many bytes of events are kept, give or take a quarter.
	Budget  int
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Store keeps the events of one node. Recording only appends to memory; the
// file, the log, the webhook and followers each read on at their own pace.
type Store struct {
	budget   int
	log      *slog.Logger
	saving   sync.Mutex // Guards file.
	file     *file
	recorded *prometheus.CounterVec
	unsaved  prometheus.Gauge
	copyTo   Recorder
	// loaded is the last number of earlier runs, and opened the one after which
	// this run's events begin.
	loaded, opened uint64

	mu   sync.Mutex
	node string
	// entries is in Seq order. Its elements are never overwritten, so a reader
	// may keep a copy of the slice and scan it without the lock.
	entries []*entry
	size    int
	seq     uint64
	changes changes
	added   wake.Broadcast
}

// Open loads the events of earlier runs. It writes nothing before Run.
func Open(o Options) (*Store, error) {
	s := &Store{
		budget:   o.Budget,
		log:      o.Log,
		file:     &file{path: o.Path, rewriteAt: int64(2 * o.Budget)},
		recorded: metric.CounterVec(o.Metrics, "rollcall_timeline_events_total", "Events recorded by this node.", "kind"),
		unsaved:  metric.Gauge(o.Metrics, "rollcall_timeline_unsaved", "1 while the timeline cannot be written to disk."),
	}
	if err := s.file.load(s.addLoaded); err != nil {
		return nil, err
	}
	if s.file.skipped > 0 {
		o.Log.Warn("the timeline has damaged lines, whose events are left out", "file", o.Path, "lines", s.file.skipped)
	}
	// Numbers are dense within a run, so a reader can count what it missed. They
	// start from the clock because followers may have seen events that a crash
	// kept off the disk.
	s.loaded = s.seq
	s.seq = max(s.seq, uint64(time.Now().UnixMicro()))
	s.opened = s.seq
	return s, nil
}

// SetNode gives the address that later events carry.
func (s *Store) SetNode(address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.node = address
}

// Record implements Recorder.
func (s *Store) Record(e Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e.Time, e.Node = time.Now().Round(0), s.node
	s.record(&entry{Event: e})
	if s.copyTo != nil {
		s.copyTo.Record(e)
	}
}

// CopyTo has Record pass its events on. It is called before the node starts.
func (s *Store) CopyTo(r Recorder) { s.copyTo = r }

func (s *Store) record(e *entry) {
	if !e.Copy {
		s.recorded.WithLabelValues(string(e.Kind)).Inc()
	}
	e.Seq = s.seq + 1
	e.Text, e.Client = clip.Marked(e.Text, maxText), clip.Marked(e.Client, maxText)
	if sizeOf(e.Args) > maxArguments {
		e.Code, e.Args = "", nil // Its English is then shown in every language.
	}
	s.add(e)
	s.added.Send()
}

func (s *Store) add(e *entry) {
	s.entries, s.seq, s.size = append(s.entries, e), e.Seq, s.size+e.size()
	if s.size > s.budget+s.budget/4 {
		s.trim()
	}
}

// trim drops the oldest events. Those about services get three quarters of the
// budget, so that no storm of registrations wipes out who changed a config.
func (s *Store) trim() {
	var kept []*entry
	forServices, forRest := s.budget-s.budget/4, s.budget/4
	s.size = 0
	for _, e := range slices.Backward(s.entries) {
		room := &forRest
		if e.Service != "" {
			room = &forServices
		}
		*room -= e.size()
		if *room >= 0 {
			kept, s.size = append(kept, e), s.size+e.size()
		}
	}
	slices.Reverse(kept)
	s.entries = kept
}

// snapshot returns all entries and the number of the last one recorded.
func (s *Store) snapshot() ([]*entry, uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.entries, s.seq
}

// position returns how many entries have a number up to seq.
func position(entries []*entry, seq uint64) int {
	i, _ := slices.BinarySearchFunc(entries, seq+1, func(e *entry, seq uint64) int { return cmp.Compare(e.Seq, seq) })
	return i
}

// after returns the entries that follow seq.
func (s *Store) after(seq uint64) []*entry {
	entries, _ := s.snapshot()
	return entries[position(entries, seq):]
}

// await is after, but waits for an entry. It returns none once ctx has ended.
func (s *Store) await(ctx context.Context, seq uint64) []*entry {
	for ctx.Err() == nil {
		added := s.added.Next()
		if fresh := s.after(seq); len(fresh) > 0 {
			return fresh
		}
		select {
		case <-ctx.Done():
		case <-added:
		}
	}
	return nil
}

// Run writes events to the file and the log until ctx ends, and then the rest.
func (s *Store) Run(ctx context.Context) {
	lines := &lines{log: s.log, seq: s.opened, limits: map[string]*rate.Limiter{}, leftOut: map[string]uint64{}, summarised: time.Now()}
	var wg sync.WaitGroup
	wg.Go(func() {
		clock.Every(ctx, flushPeriod, func() { lines.write(s.after(lines.seq)) })
		lines.write(s.after(lines.seq))
		lines.summarise()
	})
	clock.Every(ctx, flushPeriod, s.Flush)
	s.Flush()
	wg.Wait()
}

// Flush brings the file up to date, and logs when that stops or starts working.
func (s *Store) Flush() {
	s.saving.Lock()
	defer s.saving.Unlock()
	entries, _ := s.snapshot()
	failedBefore := s.file.err != nil
	err := s.file.save(entries)
	switch {
	case err != nil && !failedBefore:
		s.unsaved.Set(1)
		s.log.Error("the timeline cannot be saved and is kept in memory", "error", err)
	case err == nil && failedBefore:
		s.unsaved.Set(0)
		s.log.Info("the timeline is saved again")
	}
}
