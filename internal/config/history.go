package config

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// alwaysKept is how many versions stay, however large they are.
const alwaysKept = 10

const deletedQueue queue = "config.deleted"

type retention struct {
	Versions int `json:"versions"`
	Bytes    int `json:"bytes"`
	Deleted  int `json:"deleted"`
}

func (l Limits) retention() retention {
	return retention{Versions: l.HistoryVersions, Bytes: l.HistoryBytes, Deleted: l.DeletedConfigs}
}

func (r retention) exceeded(h *head) bool {
	return h.Versions > r.Versions || h.Bytes > r.Bytes && h.Versions > alwaysKept
}

// needs reports whether a version must stay, whatever its age.
func (h *head) needs(v Version) bool {
	return v.ID == h.LastMain || v.Number == h.LastNumber ||
		slices.ContainsFunc(h.Grays, func(g Gray) bool { return g.Version.ID == v.ID })
}

// trim drops the oldest versions that exceed the retention.
func (e *edit) trim(h *head) error {
	if !e.keep.exceeded(h) {
		return nil
	}
	var dropped []Version
	for path, raw := range e.tx.Scan(string(versions), h.path()) {
		var v Version
		if err := durable.Unmarshal(raw, &v); err != nil {
			return fmt.Errorf("decode version %s: %w", path, err)
		}
		if !h.needs(v) {
			dropped = append(dropped, v)
			h.Versions--
			h.Bytes -= v.Size
		}
		if !e.keep.exceeded(h) {
			break
		}
	}
	e.erase(dropped)
	return nil
}

func (e *edit) erase(dropped []Version) {
	for _, v := range dropped {
		versions.Delete(e.tx, v.path())
		e.tx.Delete(contents, ordinal(v.ID))
	}
}

// queueDeleted queues a deleted config, and forgets those deleted longest ago.
func (e *edit) queueDeleted(h *head) (err error) {
	var evicted []string
	if h.DeletedTicket, evicted, err = deletedQueue.push(e.tx, h.path(), e.keep.Deleted); err != nil {
		return err
	}
	for _, path := range evicted {
		if err := e.forget(path); err != nil {
			return err
		}
	}
	return nil
}

// forget erases all that is left of a deleted config.
func (e *edit) forget(path string) error {
	history, err := versions.List(e.tx, path)
	if err != nil {
		return err
	}
	e.erase(history)
	heads.Delete(e.tx, path)
	rollouts.Delete(e.tx, path)
	return nil
}

// History returns the versions that are kept of a config, newest first.
func (s *Store) History(key Key) ([]Version, error) {
	history, err := list(s, versions, key.path())
	slices.Reverse(history)
	return history, err
}

// Find returns the newest version of a config that match accepts, or ErrNoVersion.
func (s *Store) Find(key Key, match func(Version) bool) (doc Document, err error) {
	err = s.log.View(func(r durable.Reader) error {
		history, err := versions.List(r, key.path())
		if err != nil {
			return err
		}
		for _, v := range slices.Backward(history) {
			if match(v) {
				doc = document(r, v)
				return nil
			}
		}
		return ErrNoVersion.With("config.no-such-version", key)
	})
	return doc, err
}

// Revision is a version, and the one that it replaced.
type Revision struct {
	Document
	// Before is nil if nothing was replaced, or the history no longer has it.
	Before *Document
}

// Revision returns the version with an ID or a number, or ErrNoVersion, or
// ErrOtherHistory for the ID of another config's.
func (s *Store) Revision(key Key, id uint64, number int) (Revision, error) {
	doc, err := s.Find(key, func(v Version) bool { return v.ID == id || v.Number == number })
	if id != 0 && errors.Is(err, ErrNoVersion) {
		return Revision{}, s.log.View(func(r durable.Reader) error {
			if r.Get(contents, ordinal(id)) != nil {
				return ErrOtherHistory
			}
			return err
		})
	} else if err != nil {
		return Revision{}, err
	}
	before, err := s.Find(key, func(v Version) bool { return v.ID == doc.Replaced })
	if errors.Is(err, ErrNoVersion) {
		return Revision{Document: doc}, nil
	}
	return Revision{Document: doc, Before: &before}, err
}
