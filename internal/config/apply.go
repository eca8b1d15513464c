package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// An edit is the one way in which a command changes configs. It works on
// copies of their heads, and commit stores and announces them.
type edit struct {
	store  *Store
	tx     durable.Tx
	by     Author
	keep   retention
	heads  map[Key]*head
	dirty  map[Key]bool
	result Result
}

func (s *Store) edit(tx durable.Tx, by Author, keep retention) *edit {
	return &edit{store: s, tx: tx, by: by, keep: keep, heads: map[Key]*head{}, dirty: map[Key]bool{}}
}

// applyWrite runs on every node, in the order of the log.
func (s *Store) applyWrite(tx durable.Tx, w writeCommand) (Result, error) {
	e := s.edit(tx, w.By, w.Retention)
	changes, err := e.admit(w.Changes, w.Policy)
	if err == nil && w.Manifest != nil {
		changes, err = e.release(*w.Manifest, changes)
	}
	if err == nil && len(changes) > 0 {
		err = e.applyAll(changes, w.Write)
	}
	if err != nil {
		return Result{}, err
	}
	return e.commit()
}

func (e *edit) applyAll(changes []Change, w Write) error {
	for _, c := range changes {
		if err := e.clearWay(c, w.Supersede); err != nil {
			return err
		}
	}
	if w.Stage != nil {
		return e.stage(changes, w)
	}
	for _, c := range changes {
		if err := e.apply(c); err != nil {
			return err
		}
	}
	return nil
}

// admit checks the changes' conditions and returns those that the policy lets through.
func (e *edit) admit(changes []Change, policy Policy) ([]Change, error) {
	var admitted []Change
	for _, c := range changes {
		h, err := e.head(c.Key)
		if err != nil {
			return nil, err
		}
		current := h.Current(c.Gray)
		if err := c.Check(current); err != nil {
			return nil, err
		}
		if current != nil && (policy == Skip || policy == Abort) {
			e.result.Existing = append(e.result.Existing, c.Key)
		} else {
			admitted = append(admitted, c)
		}
	}
	if policy == Abort && len(e.result.Existing) > 0 {
		return nil, nil
	}
	return admitted, nil
}

func (e *edit) head(key Key) (*head, error) {
	if h := e.heads[key]; h != nil {
		return h, nil
	}
	h, _, err := heads.Get(e.tx, key.path())
	h.Key = key
	e.heads[key] = &h
	return &h, err
}

// apply adds a change to the history and serves it.
func (e *edit) apply(c Change) error {
	h, err := e.head(c.Key)
	if err != nil {
		return err
	}
	before := h.Current(c.Gray)
	switch {
	case before == nil && c.Delete:
		return nil
	case before == nil && c.Gray != "" && len(h.Grays) >= MaxGrays:
		return fault.New(fault.TooLarge, "config.too-many-grays", c.Key, MaxGrays)
	}
	id, err := nextID(e.tx)
	if err != nil {
		return err
	}
	if !h.exists() {
		h.ID, h.Created, h.Creator = id, e.tx.Time(), e.by
	}
	h.LastNumber++
	v := Version{Key: c.Key, Author: e.by, ID: id, Number: h.LastNumber, ConfigID: h.ID, Time: e.tx.Time(), Gray: c.Gray, Source: c.Source}
	v.follow(before)
	if c.Gray == Staged {
		v.follow(h.Main) // It is meant to replace the main version.
	}
	if c.Delete {
		v.Op, v.Meta = Deleted, before.Meta
	} else {
		v.Meta, v.MD5, v.SHA256, v.Size = c.meta(cmp.Or(before, h.Main)), MD5(c.Content), SHA256(c.Content), len(c.Content)
		e.tx.Put(contents, ordinal(id), c.Content)
	}
	h.Versions++
	h.Bytes += v.Size
	e.serve(h, v, c.Rule)
	e.result.Written = append(e.result.Written, v)
	return versions.Put(e.tx, v.path(), v)
}

// follow notes which version v replaces, if any.
func (v *Version) follow(before *Version) {
	v.Op, v.Replaced = Created, 0
	if before != nil {
		v.Op, v.Replaced = Updated, before.ID
	}
}

// serve puts v in the place of the main or gray version that it follows.
func (e *edit) serve(h *head, v Version, rule Rule) {
	e.dirty[h.Key] = true
	switch {
	case v.Gray == "" && v.Op == Deleted:
		h.Main = nil
		h.setDormant(true)
	case v.Gray == "":
		h.Main, h.LastMain, h.Modified = &v, v.ID, e.tx.Time()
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
	changed := make(map[Key]*Config, len(e.dirty))
	keys := slices.SortedFunc(maps.Keys(e.dirty), Key.Compare)
	// Those that return leave the queue of deleted configs first, so that none
	// of them is evicted by another key of the same command.
	for _, key := range keys {
		if err := deletedQueue.remove(e.tx, e.heads[key].DeletedTicket); err != nil {
			return Result{}, err
		}
	}
	for _, key := range keys {
		h := e.heads[key]
		h.DeletedTicket, changed[key] = 0, nil
		if err := e.trim(h); err != nil {
			return Result{}, err
		}
		if c := h.Config; c.exists() {
			changed[key] = &c
		} else if err := e.queueDeleted(h); err != nil {
			return Result{}, err
		}
		if err := heads.Put(e.tx, key.path(), *h); err != nil {
			return Result{}, err
		}
	}
	e.result.record(e.tx)
	e.tx.AfterCommit(func() { e.store.install(changed, keys) })
	return e.result, nil
}
