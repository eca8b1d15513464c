package timeline

import (
	"strconv"
	"strings"
	"time"
)

// A Change is the record of a durable change. Every node that applies the change
// keeps it, under one ID, so that it outlives the node that took the call.
type Change struct {
	Event
	// Index is the log entry that made the change. The ID starts with it.
	Index uint64
	// Part numbers the changes of that entry.
	Part int
	// Remote is where the call came from, if the event's Client is only what the caller declared.
	Remote string
	// Copy says that another node took the call, and logs and posts the event.
	Copy bool
}

// index is 0 for an event that is no change.
func (e *Event) index() uint64 {
	text, _, _ := strings.Cut(e.ID, "-")
	index, _ := strconv.ParseUint(text, 10, 64)
	return index
}

// changes is what a Store knows of the changes that it holds.
type changes struct {
	// loaded has the IDs from the file, until the log has passed loadedUpTo. A node
	// that was killed applies its last entries again.
	loaded     map[string]bool
	loadedUpTo uint64
	// index, part and time are those of the last change of this run.
	index uint64
	part  int
	time  time.Time
}

func (s *Store) addLoaded(e *entry) {
	s.add(e)
	if e.ID != "" {
		s.changes.loadedUpTo = max(s.changes.loadedUpTo, e.index())
	}
}

// replayed reports whether a change was recorded before: in an earlier run, or ahead of a repair.
func (s *Store) replayed(c *Change) bool {
	if c.Index < s.changes.index || c.Index == s.changes.index && c.Part <= s.changes.part {
		return true
	}
	if c.Index > s.changes.loadedUpTo {
		s.changes.loaded = nil
		return false
	}
	if s.changes.loaded == nil {
		s.changes.loaded = map[string]bool{}
		for _, e := range s.entries {
			s.changes.loaded[e.ID] = true
		}
	}
	return s.changes.loaded[c.ID]
}

// RecordChange takes changes in the order of the log. It never blocks.
func (s *Store) RecordChange(c Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.replayed(&c) {
		return
	}
	// Calls enter the log in another order than they began, and clocks differ.
	if c.Time.Before(s.changes.time) {
		c.Time = s.changes.time
	}
	if now := time.Now().Round(0); c.Time.After(now) {
		c.Time = now
	}
	s.changes.index, s.changes.part, s.changes.time = c.Index, c.Part, c.Time
	s.record(&entry{Event: c.Event, Copy: c.Copy})
}

// rememberedChanges bounds what a reader keeps to tell a copy from news.
const rememberedChanges = 1 << 16

// seen lets each change through once, from whichever node brings it first.
type seen struct {
	// upTo is the log entry up to which all changes count as seen.
	upTo  uint64
	ids   map[string]bool
	order []string
}

// repeats reports whether e was seen, and notes it.
func (s *seen) repeats(e Event) bool {
	if e.ID == "" {
		return false
	}
	if s.ids[e.ID] || e.index() <= s.upTo {
		return true
	}
	if s.ids == nil {
		s.ids = map[string]bool{}
	}
	s.ids[e.ID], s.order = true, append(s.order, e.ID)
	if len(s.order) > rememberedChanges {
		oldest := Event{ID: s.order[0]}
		s.upTo, s.order = max(s.upTo, oldest.index()), s.order[1:]
		delete(s.ids, oldest.ID)
	}
	return false
}
