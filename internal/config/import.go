package config

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// Import adds to one config the versions that were made on another server, all
// or none, with the authors and times that they had there.
type Import struct {
	Key Key `json:"key"`
	// After must be the number of the config's newest version, or 0 if it has no
	// history. So an import never covers a change that its sender has not seen.
	After int `json:"after"`
	// Steps are oldest first.
	Steps []Step `json:"steps"`
}

// Step is one version of an import.
type Step struct {
	Content []byte `json:"content,omitempty"`
	Delete  bool   `json:"delete,omitempty"`
	Meta    Meta   `json:"meta,omitzero" required:"false"`
	// Gray and Rule name a gray version in place of the main one.
	Gray string `json:"gray,omitempty"`
	Rule Rule   `json:"rule,omitzero" required:"false"`
	By   Author `json:"by,omitzero" required:"false"`
	// Time is that of the import if it is zero.
	Time time.Time `json:"time,omitzero" required:"false"`
}

func (s Step) change(key Key) Change {
	return Change{Key: key, Delete: s.Delete, Content: s.Content, Meta: s.Meta, Gray: s.Gray, Rule: s.Rule}
}

// ValidateStep refuses a step that must not reach the log.
func (l Limits) ValidateStep(key Key, s Step) error {
	beta := s.Gray == Beta && (s.Delete || len(s.Rule.IPs) > 0)
	tagged := s.Rule.Tag != "" && s.Gray == TagGray(s.Rule.Tag)
	if s.Gray != "" && !beta && !tagged {
		return fault.New(fault.Invalid, "config.bad-gray", s.Gray)
	}
	if err := s.By.validate(); err != nil {
		return err
	}
	return l.Validate(s.change(key))
}

// Size is what the step counts against Limits.BatchBytes.
func (s Step) Size() int {
	return len(s.Content) + len(s.Meta.Schema) + len(s.Meta.Description) + len(s.Meta.EncryptedDataKey)
}

type importCommand struct {
	Import
	Retention retention `json:"retention"`
	APIKey    string    `json:"apiKey,omitempty"`
}

// Import validates and commits an import. Its errors include ErrChanged and
// ErrRolloutActive.
func (s *Store) Import(ctx context.Context, in Import) (Result, error) {
	if len(in.Steps) == 0 {
		return Result{}, fault.New(fault.Invalid, "config.import-empty")
	}
	size := 0
	for _, step := range in.Steps {
		if err := s.limits.ValidateStep(in.Key, step); err != nil {
			return Result{}, err
		}
		size += step.Size()
	}
	if len(in.Steps) > 1 {
		if err := s.limits.CheckBatch(len(in.Steps), size); err != nil {
			return Result{}, err
		}
	}
	return s.counted(s.importing(ctx, importCommand{Import: in, Retention: s.limits.retention(), APIKey: apiKeyOf(ctx).name}))
}

func (s *Store) applyImport(tx durable.Tx, in importCommand) (Result, error) {
	e := s.edit(tx, Author{}, in.Retention)
	e.pass.apiKey = in.APIKey
	if newest := e.head(in.Key).LastNumber; newest != in.After {
		e.Fail(ErrChanged.With("config.import-moved", in.Key, newest, in.After))
	}
	for _, step := range in.Steps {
		e.by, e.now = step.By, step.Time
		if step.Time.IsZero() {
			e.now = tx.Time()
		}
		e.clearWay(step.change(in.Key), false)
		e.apply(step.change(in.Key))
	}
	// The result and the timeline get the versions that are served now, and not the whole past.
	last := map[string]uint64{}
	for _, v := range e.result.Written {
		last[v.Gray] = v.ID
	}
	e.result.Written = slices.DeleteFunc(e.result.Written, func(v Version) bool { return v.ID != last[v.Gray] })
	return e.commit()
}

// Standing is where a config stands, also one that was deleted.
type Standing struct {
	Config
	// Newest is the last version that was written, of any kind.
	Newest Version `json:"newest"`
	// Kept is the number of versions in its history.
	Kept int `json:"kept"`
}

// Standings returns every config that has a history, in key order.
func (s *Store) Standings() ([]Standing, error) {
	return view(s, func(r durable.Reader) (all []Standing, _ error) {
		stored, err := heads.List(r, "")
		for _, h := range stored {
			standing, last := Standing{Config: h.Config, Kept: h.Versions}, ""
			for path := range r.Scan(string(versions), h.path()) {
				last = path
			}
			if standing.Newest, _, err = versions.Get(r, last); err != nil {
				return nil, err
			}
			all = append(all, standing)
		}
		return all, err
	})
}
