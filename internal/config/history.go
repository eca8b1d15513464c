package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// alwaysKept is how many versions stay, however large they are.
const alwaysKept = 10

// youngFactor bounds the history that is kept for its age, as a multiple of Limits.HistoryVersions and Limits.DeletedConfigs.
const youngFactor = 10

// deletedQueue has the deleted configs, of which those deleted longest ago are forgotten.
const deletedQueue queue = "config.deleted"

type retention struct {
	Versions int `json:"versions"`
	Bytes    int `json:"bytes"`
	Deleted  int `json:"deleted"`
	// Age is how long after the next one a version stays although there are more than Versions,
	// and how long a deleted config stays although there are more than Deleted.
	Age time.Duration `json:"age,omitempty"`
}

func (l Limits) retention() retention {
	return retention{Versions: l.HistoryVersions, Bytes: l.HistoryBytes, Deleted: l.DeletedConfigs, Age: l.HistoryAge}
}

// retentionFor is the retention of a command that adds some versions to each of some configs. It has no
// Age while their histories are far from full, so that a plain publish stays of a kind that all nodes know.
// One that deletes always has it: the queue of deleted configs may fill before the command is applied.
func (s *Store) retentionFor(added int, deletes bool, keys ...Key) retention {
	keep, matters := s.limits.retention(), false
	if deletes {
		return keep
	}
	err := s.log.View(func(r durable.Reader) error {
		for _, key := range keys {
			h, _, err := heads.Get(r, key.path())
			matters = h.Versions+added > keep.Versions/2 || h.Gray(Staged) != nil // Ending a rollout trims its other configs.
			if matters || err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && !matters {
		keep.Age = 0
	}
	return keep
}

// spares reports whether a version stays for its age, given how long ago the next one was written.
func (r retention) spares(h *head, age time.Duration) bool {
	r.Versions *= youngFactor
	return r.Age > 0 && age < r.Age && !r.exceeded(h)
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
	// A version's age counts from the next one, or one that was served for a year would be the first to go.
	var oldest *Version
	for path, raw := range e.Scan(string(versions), h.path()) {
		var v Version
		if err := durable.Unmarshal(raw, &v); err != nil {
			e.Fail(fmt.Errorf("decode version %s: %w", path, err))
			return
		}
		if oldest != nil && !e.keep.spares(h, e.Time().Sub(v.Time)) {
			dropped = append(dropped, *oldest)
			h.Versions, h.Bytes, oldest = h.Versions-1, h.Bytes-oldest.Size, nil
		}
		if oldest != nil || !e.keep.exceeded(h) {
			break
		}
		if !h.needs(v) {
			oldest = &v
		}
	}
	e.erase(dropped)
}

func (e *edit) erase(dropped []Version) {
	for _, v := range dropped {
		if e.erased != nil {
			e.erased[v.SHA256] = true
		}
		versions.Delete(e.Tx, v.path())
		e.Delete(contents, ordinal(v.ID))
	}
}

// deletedLimit returns how many the queue of deleted configs may hold once some more have joined it.
// At most twice as many leave for their age, so that the work of a command goes with its size.
func (e *edit) deletedLimit(joining int) int {
	if e.keep.Age == 0 || joining == 0 {
		return e.keep.Deleted
	}
	queued, _ := counters.Load(&e.Steps, string(deletedQueue))
	limit := int(queued) + joining
	if limit <= e.keep.Deleted {
		return e.keep.Deleted
	}
	var oldest []string
	for _, path := range e.Scan(string(deletedQueue), "") {
		oldest = append(oldest, string(path))
		if len(oldest) == min(limit-e.keep.Deleted, 2*joining) {
			break
		}
	}
	for _, path := range oldest {
		if e.Time().Sub(e.lastWritten(path)) < e.keep.Age {
			break
		}
		limit--
	}
	return min(limit, e.keep.Deleted*youngFactor)
}

// lastWritten returns the time of a config's newest version.
func (e *edit) lastWritten(config string) time.Time {
	var last string
	for path := range e.Scan(string(versions), config) {
		last = path
	}
	v, _ := versions.Load(&e.Steps, last)
	return v.Time
}

// forget erases all that is left of a deleted config.
func (e *edit) forget(path string) {
	history, err := versions.List(e.Tx, path)
	e.Fail(err)
	e.erase(history)
	e.dropHead(path)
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
