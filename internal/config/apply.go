package config

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// An edit is the one way in which a command changes configs. It works on
// copies of their heads, and commit stores and announces them.
type edit struct {
	txn
	store  *Store
	by     Author
	now    time.Time // That of the command, unless an import gives an earlier one.
	keep   retention
	heads  map[Key]*head
	dirty  map[Key]bool
	result Result
	// marked are the configs with a history that have become secret.
	marked []Key
	// before has the configs as they were loaded. Only a trial keeps it.
	before map[Key]*Config
	// erased has the digests of the versions that were erased. Only a purge keeps it.
	erased map[string]bool
	// pass is judged by guard, and approval goes with the versions that are written.
	pass     pass
	approval Approval
}

func (s *Store) edit(tx durable.Tx, by Author, keep retention) *edit {
	return &edit{txn: txn{durable.Steps{Tx: tx}}, store: s, by: by, now: tx.Time(), keep: keep, heads: map[Key]*head{}, dirty: map[Key]bool{}}
}

// applyWrite runs on every node, in the order of the log.
func (s *Store) applyWrite(tx durable.Tx, w writeCommand) (Result, error) {
	e := s.edit(tx, w.By, w.Retention)
	e.pass.apiKey = w.APIKey
	e.write(w.Write)
	return e.commit()
}

func (e *edit) write(w Write) {
	e.require(w.If)
	changes := e.admit(w.Changes, w.Policy)
	if w.Manifest != nil {
		changes = e.release(*w.Manifest, changes)
	}
	for _, c := range changes {
		e.clearWay(c, w.Supersede)
	}
	if w.Stage != nil && len(changes) > 0 {
		e.stage(changes, w)
	} else {
		for _, c := range changes {
			e.apply(c)
		}
	}
}

// admit checks the changes' conditions and returns those that the policy lets through.
func (e *edit) admit(changes []Change, policy Policy) (admitted []Change) {
	for _, c := range changes {
		current := e.head(c.Key).Current(c.Gray)
		e.Fail(c.Check(current))
		if current != nil && (policy == Skip || policy == Abort) {
			e.result.Existing = append(e.result.Existing, c.Key)
		} else {
			admitted = append(admitted, c)
		}
	}
	if e.Err != nil || policy == Abort && len(e.result.Existing) > 0 {
		return nil
	}
	return admitted
}

func (e *edit) head(key Key) *head {
	if e.heads[key] == nil {
		h, _ := heads.Load(&e.Steps, key.path())
		h.Key, e.heads[key] = key, &h
		if e.before != nil {
			c := h.Config
			c.Grays, e.before[key] = slices.Clone(c.Grays), &c
		}
	}
	return e.heads[key]
}

// apply adds a change to the history and serves it.
func (e *edit) apply(c Change) {
	h := e.head(c.Key)
	e.moveMark(h, c)
	before := h.Current(c.Gray)
	switch {
	case e.Err != nil, before == nil && c.Delete:
		return
	case before == nil && c.Gray != "" && len(h.Grays) >= MaxGrays:
		e.Fail(fault.New(fault.TooLarge, "config.too-many-grays", c.Key, MaxGrays))
		return
	}
	id := e.nextID()
	if !h.exists() {
		h.ID, h.Created, h.Creator = id, e.now, e.by
	}
	h.LastNumber++
	v := Version{Key: c.Key, Author: e.by, ID: id, Number: h.LastNumber, ConfigID: h.ID, Time: e.now, Gray: c.Gray, Source: c.Source, Approval: e.approval}
	v.follow(before)
	if c.Gray == Staged {
		v.follow(h.Main) // It is meant to replace the main version.
	}
	if c.Delete {
		v.Op, v.Meta = Deleted, before.Meta
	} else {
		v.Meta, v.MD5, v.SHA256, v.Size = c.meta(cmp.Or(before, h.Main)), MD5(c.Content), c.sha256(), len(c.Content)
		v.Secret = h.Marked || e.listsSecret(c.Key, c.Content)
		e.Put(contents, ordinal(id), c.Content)
	}
	h.Versions++
	h.Bytes += v.Size
	e.serve(h, v, c.Rule)
}

// follow notes which version v replaces, if any.
func (v *Version) follow(before *Version) {
	v.Op, v.Replaced = Created, 0
	if before != nil {
		v.Op, v.Replaced = Updated, before.ID
	}
}

// serve stores v, and puts it in the place of the main or gray version that it follows.
func (e *edit) serve(h *head, v Version, rule Rule) {
	versions.Store(&e.Steps, v.path(), v)
	e.result.Written = append(e.result.Written, v)
	e.dirty[h.Key] = true
	switch {
	case v.Gray == "" && v.Op == Deleted:
		h.Main = nil
		h.setDormant(true)
	case v.Gray == "":
		h.Main, h.LastMain, h.Modified = &v, v.ID, e.now
		h.setDormant(false)
	case v.Op == Deleted:
		h.dropGray(v.Gray)
	default:
		h.dropGray(v.Gray)
		h.Grays = append(h.Grays, Gray{Rule: rule, Version: v})
		slices.SortStableFunc(h.Grays, func(a, b Gray) int { return a.precedence() - b.precedence() })
	}
}

func (h *head) setDormant(dormant bool) {
	for i := range h.Grays {
		h.Grays[i].Dormant = dormant
	}
}

func (h *head) dropGray(name string) {
	h.Grays = slices.DeleteFunc(h.Grays, func(g Gray) bool { return g.Version.Gray == name })
}

// commit stores the heads, records what was done, and has the store serve it.
func (e *edit) commit() (Result, error) {
	e.concealManifests()
	changed := make(map[Key]*Config, len(e.dirty))
	keys := slices.SortedFunc(maps.Keys(e.dirty), Key.Compare)
	e.guard(keys)
	// Those that return leave the queue of deleted configs first, so that none
	// of them is evicted by another key of the same command.
	deleted := 0
	for _, key := range keys {
		e.dequeue(deletedQueue, e.heads[key].DeletedTicket)
		if !e.heads[key].exists() {
			deleted++
		}
	}
	limit := e.deletedLimit(deleted)
	for _, key := range keys {
		h := e.heads[key]
		h.DeletedTicket, changed[key] = 0, nil
		e.trim(h)
		if c := h.Config; c.exists() {
			changed[key] = &c
		} else {
			h.DeletedTicket = e.enqueue(deletedQueue, h.path(), limit, e.forget)
		}
		e.storeHead(h)
	}
	if e.Err != nil {
		return Result{}, e.Err
	}
	for _, r := range e.result.Rollouts {
		e.Record(r.event())
	}
	for _, v := range e.result.Written {
		e.Record(v.event())
	}
	e.voidChangesOn(keys)
	e.AfterCommit(func() { e.store.install(changed, keys) })
	return e.result, e.Err
}

func (v *Version) event() timeline.Event {
	var detail message.Message
	switch v.Gray {
	case "":
		detail = message.New("config.event-version", v.Number)
	case Staged:
		detail = message.New("config.event-staged", v.Number)
	default:
		detail = message.New("config.event-gray", v.Number, v.Gray)
	}
	if v.Approval.Change != 0 { // The event's actor is whoever approved.
		detail = message.Join("join.comma", detail, message.New("approval.event-closed", v.Approval.Change, v.AuthorName()))
	}
	kind := timeline.ConfigPublished
	if v.Op == Deleted {
		kind = timeline.ConfigDeleted
	}
	return v.Key.event(kind, string(v.Op), detail, v.Why())
}

func (r Rollout) event() timeline.Event {
	detail := message.New("config.event-version", r.Number)
	if r.Phase == Running {
		detail = message.New("config.event-served", r.Number, r.Targets, cmp.Or(r.Plan.Rule.Percent, 100))
	}
	return r.Subject.event(timeline.Rollout, string(r.Phase), detail, r.Why())
}

func (k Key) event(kind timeline.Kind, cause string, detail, why message.Message) timeline.Event {
	if !why.IsZero() {
		detail = message.Join("join.colon", detail, why)
	}
	return timeline.Event{Kind: kind, Cause: cause, Detail: message.Detail(detail), Namespace: k.Namespace, Group: k.Group, DataID: k.DataID}
}

// A txn is the transaction of one command, with counters and queues.
type txn struct{ durable.Steps }

const counters durable.Bucket[int64] = "config.counter"

// count adds delta to a named counter and returns its new value.
func (t *txn) count(name string, delta int64) int64 {
	n, _ := counters.Load(&t.Steps, name)
	counters.Store(&t.Steps, name, n+delta)
	return n + delta
}

// nextID returns a number that was never given out before.
func (t *txn) nextID() uint64 { return uint64(t.count("id", 1)) }

// A queue names a bucket that remembers the order in which records came, so
// that the oldest can make room.
type queue string

// enqueue adds a record's key and returns its ticket. It has evict remove the records that no longer fit.
func (t *txn) enqueue(q queue, key string, limit int, evict func(key string)) (ticket uint64) {
	ticket = t.nextID()
	t.Put(string(q), ordinal(ticket), []byte(key))
	surplus := int(t.count(string(q), 1)) - limit
	if surplus <= 0 {
		return ticket
	}
	var places, keys []string
	for place, key := range t.Scan(string(q), "") {
		places, keys = append(places, place), append(keys, string(key))
		if len(places) == surplus {
			break
		}
	}
	for i, place := range places {
		t.Delete(string(q), place)
		evict(keys[i])
	}
	t.count(string(q), -int64(len(places)))
	return ticket
}

// dequeue gives a ticket back, if it is still in the queue.
func (t *txn) dequeue(q queue, ticket uint64) {
	if ticket != 0 && t.Get(string(q), ordinal(ticket)) != nil {
		t.Delete(string(q), ordinal(ticket))
		t.count(string(q), -1)
	}
}
