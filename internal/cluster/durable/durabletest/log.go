// Package durabletest has a durable.Log in memory, for tests of the domain
// that run in virtual time.
package durabletest

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Group is a set of logs that apply the same commands. Its first log leads.
type Group struct {
	mu    sync.Mutex
	index uint64
	logs  []*Log
}

// Log is one node's durable.Log.
type Log struct {
	// CutOff makes writes fail and Sync report that the node is out of touch.
	CutOff atomic.Bool
	// Events, if set, takes the records of the commands that are proposed here.
	Events timeline.Recorder

	group    *Group
	handlers map[string]durable.Apply
	loaders  []func(durable.Reader) error
	mu       sync.RWMutex
	state    state
}

// NewLog returns the log of a group of one.
func NewLog() *Log { return new(Group).Add() }

// Add gives the group a further log. All are added before the first command.
func (g *Group) Add() *Log {
	l := &Log{group: g, handlers: map[string]durable.Apply{}, state: state{}}
	g.logs = append(g.logs, l)
	return l
}

// Handle implements durable.Log.
func (l *Log) Handle(kind string, apply durable.Apply) { l.handlers[kind] = apply }

// OnLoad implements durable.Log.
func (l *Log) OnLoad(load func(durable.Reader) error) { l.loaders = append(l.loaders, load) }

// Load runs the OnLoad functions, as a start or an installed snapshot does.
func (l *Log) Load() error {
	for _, load := range l.loaders {
		if err := l.View(load); err != nil {
			return err
		}
	}
	return nil
}

// Propose implements durable.Log.
func (l *Log) Propose(ctx context.Context, kind string, payload []byte) (result []byte, err error) {
	if l.CutOff.Load() {
		return nil, durable.ErrNoQuorum
	}
	l.group.mu.Lock()
	defer l.group.mu.Unlock()
	l.group.index++
	now := time.Now()
	for _, member := range l.group.logs {
		t := &tx{state: member.state, index: l.group.index, time: now}
		result, err = member.apply(t, kind, payload)
		if member == l && err == nil && l.Events != nil {
			for _, event := range t.events {
				l.Events.Record(durable.OriginOf(ctx).Sign(event))
			}
		}
	}
	return result, err
}

func (l *Log) apply(t *tx, kind string, payload []byte) ([]byte, error) {
	l.mu.Lock()
	result, err := l.handlers[kind](t, payload)
	if err != nil {
		for _, undo := range slices.Backward(t.undo) {
			undo()
		}
		l.mu.Unlock()
		return nil, fault.From(err)
	}
	l.mu.Unlock()
	for _, f := range t.after {
		f()
	}
	return result, nil
}

// View implements durable.Log.
func (l *Log) View(read func(durable.Reader) error) error {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return read(l.state)
}

// Sync implements durable.Log.
func (l *Log) Sync(context.Context) bool { return !l.CutOff.Load() }

// Leading implements durable.Log.
func (l *Log) Leading() bool { return l.group.logs[0] == l }

type state map[string]map[string][]byte

func (s state) Get(bucket, key string) []byte { return s[bucket][key] }

func (s state) Scan(bucket, prefix string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, key := range slices.Sorted(maps.Keys(s[bucket])) {
			if strings.HasPrefix(key, prefix) && !yield(key, s[bucket][key]) {
				return
			}
		}
	}
}

func (s state) set(bucket, key string, value []byte) {
	switch {
	case value == nil:
		delete(s[bucket], key)
	case s[bucket] == nil:
		s[bucket] = map[string][]byte{key: value}
	default:
		s[bucket][key] = value
	}
}

type tx struct {
	state
	index       uint64
	time        time.Time
	undo, after []func()
	events      []timeline.Event
}

func (t *tx) write(bucket, key string, value []byte) {
	old := t.Get(bucket, key)
	t.undo = append(t.undo, func() { t.set(bucket, key, old) })
	t.set(bucket, key, value)
}

func (t *tx) Put(bucket, key string, value []byte) { t.write(bucket, key, append([]byte{}, value...)) }
func (t *tx) Delete(bucket, key string)            { t.write(bucket, key, nil) }
func (t *tx) Record(e timeline.Event)              { t.events = append(t.events, e) }
func (t *tx) Index() uint64                        { return t.index }
func (t *tx) Time() time.Time                      { return t.time }
func (t *tx) AfterCommit(f func())                 { t.after = append(t.after, f) }
