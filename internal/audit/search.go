package audit

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// blockSize is how many records are read at a time: those whose keys differ only in their last two digits.
const blockSize = 256

// Filter selects records. A field that is not set selects all.
type Filter struct {
	Streams                           []Stream
	Kinds                             []timeline.Kind
	User, Address                     string
	Namespace, Group, DataID, Service string
	// Since is the first moment that counts, and Until the first that does not.
	Since, Until time.Time
}

func (f *Filter) covers(t time.Time) bool {
	return !t.Before(f.Since) && (f.Until.IsZero() || t.Before(f.Until))
}

func (f *Filter) matches(r *Record) bool {
	return browse.AnyOr(f.User, r.User) && (browse.AnyOr(f.Address, r.Address) || f.Address == r.Client) &&
		browse.AnyOr(f.Namespace, r.Namespace) && browse.AnyOr(f.Group, r.Group) &&
		browse.AnyOr(f.DataID, r.DataID) && browse.AnyOr(f.Service, r.Service) && (len(f.Kinds) == 0 || slices.Contains(f.Kinds, r.Kind))
}

// Check refuses a stream that does not exist, which would pass for one without records.
func (f *Filter) Check() error {
	for _, stream := range f.Streams {
		if !slices.Contains(Streams, stream) {
			return fault.New(fault.Invalid, "audit.no-stream", stream, Streams)
		}
	}
	return nil
}

// A cursor reads one stream in one direction, a block at a time, so that memory does not grow with the log.
type cursor struct {
	stream Stream
	// low and high bound the numbers that are still to be read.
	low, high uint64
	// found are the matches that have been read, in the order in which they are due.
	found []Record
}

// A walk merges the streams by time.
type walk struct {
	log         durable.Log
	filter      Filter
	newestFirst bool
	cursors     []cursor
	pacer       timeslice.Pacer
}

func (l *Log) walk(filter Filter, newestFirst bool) (*walk, error) {
	w := &walk{log: l.log, filter: filter, newestFirst: newestFirst}
	err := l.log.View(func(state durable.Reader) error {
		for _, stream := range Streams {
			c, _, err := chains.Get(state, string(stream))
			if err != nil {
				return err
			}
			if len(filter.Streams) > 0 && !slices.Contains(filter.Streams, stream) {
				c.Last = 0
			}
			w.cursors = append(w.cursors, cursor{stream: stream, low: c.Removed + 1, high: c.Last})
		}
		return nil
	})
	return w, err
}

// peek returns the cursor with the next record, or nil at the end.
func (w *walk) peek(ctx context.Context) (next *cursor, _ error) {
	for i := range w.cursors {
		c := &w.cursors[i]
		for len(c.found) == 0 && c.low <= c.high {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			if err := w.log.View(func(state durable.Reader) error { return w.readBlock(state, c) }); err != nil {
				return nil, err
			}
			w.pacer.Spend(blockSize)
		}
		if len(c.found) > 0 && (next == nil || c.found[0].Time.Before(next.found[0].Time) != w.newestFirst) {
			next = c
		}
	}
	return next, nil
}

func (w *walk) readBlock(state durable.Reader, c *cursor) error {
	now, _, err := chains.Get(state, string(c.stream))
	if err != nil {
		return err
	}
	if now.Removed >= c.low && !w.newestFirst { // A cut has overtaken the reader, who needs the record of that.
		c.high = now.Last
	}
	c.low = max(c.low, now.Removed+1)
	if c.low > c.high {
		return nil
	}
	first, last := c.low, c.high
	if w.newestFirst {
		first = max(first, last-last%blockSize)
		c.high = first - 1
	} else {
		last = min(last, first|(blockSize-1))
		c.low = last + 1
	}
	from, to := keyOf(first), keyOf(last)
	for key, raw := range state.Scan(c.stream.bucket(), from[:len(from)-2]) {
		if key < from || key > to || len(raw) >= headerSize && !w.filter.covers(timeOf(raw)) {
			continue
		}
		r, ok := decode(raw)
		if !ok {
			return ErrBroken.With("audit.unreadable", c.stream, key)
		}
		if w.filter.matches(&r) {
			r.complete(raw)
			c.found = append(c.found, r)
		}
	}
	if w.newestFirst {
		slices.Reverse(c.found)
	}
	return nil
}

func (c *cursor) pop() (r Record) {
	r, c.found = c.found[0], c.found[1:]
	return r
}

// All yields the records that match, oldest first. An error comes last.
func (l *Log) All(ctx context.Context, filter Filter) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		w, err := l.walk(filter, false)
		for err == nil {
			var next *cursor
			if next, err = w.peek(ctx); err == nil && (next == nil || !yield(next.pop(), nil)) {
				return
			}
		}
		yield(Record{}, err)
	}
}

// A Page has records, newest first.
type Page struct {
	Records []Record `json:"records"`
	Next    string   `json:"next,omitempty" doc:"Give it as page for the older records. It is absent if there are none."`
}

// Search returns up to limit records that match. page is empty, or the Next of the page before.
func (l *Log) Search(ctx context.Context, filter Filter, page string, limit int) (Page, error) {
	w, err := l.walk(filter, true)
	if err == nil && page != "" {
		err = w.resume(page)
	}
	found := Page{Records: []Record{}}
	for err == nil {
		var next *cursor
		if next, err = w.peek(ctx); next == nil {
			break
		}
		if len(found.Records) == limit {
			found.Next = w.place()
			break
		}
		found.Records = append(found.Records, next.pop())
	}
	return found, err
}

// place is the highest number that is left of each stream. It is the same on every node.
func (w *walk) place() string {
	var numbers []string
	for _, c := range w.cursors {
		if len(c.found) > 0 {
			c.high = c.found[0].Number
		}
		numbers = append(numbers, strconv.FormatUint(c.high, 10))
	}
	return strings.Join(numbers, ".")
}

func (w *walk) resume(place string) error {
	numbers := strings.SplitN(place, ".", len(w.cursors))
	for i, text := range numbers {
		high, err := strconv.ParseUint(text, 10, 64)
		if err != nil || len(numbers) != len(w.cursors) {
			return fault.New(fault.Invalid, "audit.bad-page", place)
		}
		w.cursors[i].high = min(w.cursors[i].high, high)
	}
	return nil
}
