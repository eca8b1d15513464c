package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// alwaysKept is how many versions stay, however large they are.
const alwaysKept = 10

// deletedQueue has the deleted configs, of which those deleted longest ago are forgotten.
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
func (e *edit) trim(h *head) {
	if !e.keep.exceeded(h) {
		return
	}
	var dropped []Version
	for path, raw := range e.Scan(string(versions), h.path()) {
		var v Version
		if err := durable.Unmarshal(raw, &v); err != nil {
			e.Fail(fmt.Errorf("decode version %s: %w", path, err))
			return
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
}

func (e *edit) erase(dropped []Version) {
	for _, v := range dropped {
		versions.Delete(e.Tx, v.path())
		e.Delete(contents, ordinal(v.ID))
	}
}

// forget erases all that is left of a deleted config.
func (e *edit) forget(path string) {
	history, err := versions.List(e.Tx, path)
	e.Fail(err)
	e.erase(history)
	heads.Delete(e.Tx, path)
	rollouts.Delete(e.Tx, path)
}

// History returns the versions that are kept of a config, newest first.
func (s *Store) History(key Key) ([]Version, error) {
	history, err := list(s, versions, key.path())
	slices.Reverse(history)
	return history, err
}

// Find returns the newest version of a config that match accepts, or ErrNoVersion.
func (s *Store) Find(key Key, match func(Version) bool) (Document, error) {
	return view(s, func(r durable.Reader) (Document, error) {
		history, err := versions.List(r, key.path())
		for _, v := range slices.Backward(history) {
			if match(v) {
				return document(r, v), nil
			}
		}
		return Document{}, cmp.Or[error](err, ErrNoVersion.With("config.no-such-version", key))
	})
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
