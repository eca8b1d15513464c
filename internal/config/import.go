package config

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/quota"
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
	// Texts has the Change.TextSHA256 of those steps that have one, by their position.
	Texts map[int]string `json:"texts,omitempty"`
}

// firstForm leaves out what the kind config.import lacks.
func (c importCommand) firstForm() (_ importCommand, differs bool) {
	differs, c.Texts, c.Retention.Age = len(c.Texts) > 0 || c.Retention.Age != 0, nil, 0
	return c, differs
}

// Import validates and commits an import. It encrypts nothing, so that each version keeps the
// md5 that clients hold. Its errors include ErrChanged and ErrRolloutActive.
func (s *Store) Import(ctx context.Context, in Import) (Result, error) {
	if len(in.Steps) == 0 {
		return Result{}, fault.New(fault.Invalid, "config.import-empty")
	}
	keep := s.retentionFor(len(in.Steps), slices.ContainsFunc(in.Steps, func(s Step) bool { return s.Delete }), in.Key)
	size, command := 0, importCommand{Import: in, Retention: keep, APIKey: apiKeyOf(ctx).name, Texts: map[int]string{}}
	for i, step := range in.Steps {
		if err := s.limits.ValidateStep(in.Key, step); err != nil {
			return Result{}, err
		}
		size += step.Size()
		if digest := textSHA256(in.Key, step.Meta, step.Content); digest != "" {
			command.Texts[i] = digest
		}
	}
	if len(in.Steps) > 1 {
		if err := s.limits.CheckBatch(len(in.Steps), size); err != nil {
			return Result{}, err
		}
	}
	propose := s.importing
	if slices.ContainsFunc(in.Steps, func(s Step) bool { return s.Meta.Secret }) {
		command.Retention = s.limits.retention() // It may change manifests too.
		propose = s.importMarks
	}
	return s.withinQuotas(ctx, func() quota.Tally { return s.importGrowth(in) }, func() (Result, error) { return s.counted(propose(ctx, command)) })
}

func (s *Store) applyImport(tx durable.Tx, in importCommand) (Result, error) {
	e := s.edit(tx, Author{}, in.Retention)
	e.pass.apiKey = in.APIKey
	if newest := e.head(in.Key).LastNumber; newest != in.After {
		e.Fail(ErrChanged.With("config.import-moved", in.Key, newest, in.After))
	}
	for i, step := range in.Steps {
		e.by, e.now = step.By, step.Time
		if step.Time.IsZero() {
			e.now = tx.Time()
		}
		change := step.change(in.Key)
		change.TextSHA256 = in.Texts[i]
		e.clearWay(change, false)
		e.apply(change)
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
			standing.Newest.Number = h.LastNumber // The newest may have been purged, and an import must name it.
			all = append(all, standing)
		}
		return all, err
	})
}
