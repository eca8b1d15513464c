package editor

import (
	"cmp"
	"context"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/archive"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// Transfer is how an import or a clone writes, into a namespace that exists or holds something.
type Transfer struct {
	Namespace string `query:"namespace" short:"n" default:"public" doc:"Namespace."`
	// Policy is config.Abort unless set.
	Policy          config.Policy `query:"policy" default:"abort" enum:"abort,skip,overwrite" doc:"If a config exists and differs: abort and write nothing, skip it, or overwrite it."`
	ClearAttributes bool          `query:"clearAttributes" doc:"Empty the attributes that a config has here and lacks in the source."`
	Message         string        `query:"message" short:"m" doc:"Why, for the history."`
	plan.Review
	// User is the name that the caller gives. A login's name goes before it.
	User string `kong:"-"`
	// AsNacos writes without a plan, as Nacos's API does: an equal config counts as one that exists, and is written again.
	AsNacos bool `kong:"-"`
	inParts bool
}

// Transferred is what an import or a clone did.
type Transferred struct {
	Plan    *plan.Plan   `json:"plan"`
	Written []config.Key `json:"written"`
	// Sources are the configs that a copy or a clone has read.
	Sources   []config.Key `json:"-"`
	Unchanged []config.Key `json:"unchanged,omitempty" doc:"The configs that are there already, with the same content and attributes."`
	// Skipped were not written: under config.Skip because they exist, under
	// config.Abort because others do.
	Skipped []config.Key `json:"skipped"`
	// Conflicts are the existing configs that made config.Abort write nothing.
	Conflicts []config.Key      `json:"conflicts"`
	Ignored   []archive.Ignored `json:"ignored"`
	Lost      []archive.Ignored `json:"lost,omitempty" doc:"What an imported config lacks, and what the export left out."`
}

// Import writes the configs of a zip archive, all or none if they fit one batch. Its errors include
// config.ErrNoNamespace and those of package archive.
func (e *Editor) Import(ctx context.Context, who auth.Principal, file []byte, t Transfer) (Transferred, error) {
	if err := config.ValidateName("namespace", t.Namespace); err != nil {
		return Transferred{}, err
	}
	limits := e.Store.Limits()
	if !t.AsNacos {
		limits, t.inParts = limits.ForArchive(), true
	}
	contents, err := archive.Read(file, t.Namespace, limits)
	if err != nil {
		return Transferred{}, err
	}
	done, err := e.transfer(ctx, who, contents.Changes, "imported", t)
	if done.Plan != nil {
		done.Plan.Warnings = slices.Concat(done.Plan.Warnings, contentWarnings(contents))
	}
	done.Ignored, done.Lost = contents.Ignored, contents.Lost
	return done, err
}

func contentWarnings(contents archive.Contents) []message.Message {
	return slices.Concat(remarks("plan.ignored", contents.Ignored), remarks("plan.lost", contents.Lost))
}

// remarks words what an archive says of some entries, if of any.
func remarks(code string, entries []archive.Ignored) []message.Message {
	var parts []message.Message
	for _, entry := range entries {
		parts = append(parts, message.New("plan.entry", entry.Name, entry.Reason))
	}
	if len(parts) == 0 {
		return nil
	}
	return []message.Message{message.New(code, config.NameSome(parts))}
}

// CloneItem is the ID of a config, and the copy's names where they differ.
type CloneItem struct {
	ID     uint64
	Group  string
	DataID string
}

// Clone copies configs, all or none, leaving out IDs that name none that the caller
// may read. Its errors include config.ErrNoNamespace and config.ErrNothingSelected.
func (e *Editor) Clone(ctx context.Context, who auth.Principal, items []CloneItem, t Transfer) (Transferred, error) {
	var filter config.Filter
	for _, item := range items {
		filter.IDs = append(filter.IDs, item.ID)
	}
	entries, err := e.snapshot(ctx, who, filter)
	if err != nil {
		return Transferred{}, err
	}
	sources := map[uint64]config.Document{}
	for _, entry := range entries {
		sources[entry.Config.ID] = entry.Document
	}
	var changes []config.Change
	size := 0
	for _, item := range items {
		source, found := sources[item.ID]
		if !found {
			continue
		}
		size += source.Size
		if err := e.Store.Limits().CheckBatch(len(changes)+1, size); err != nil {
			return Transferred{}, err
		}
		key := config.Key{Namespace: t.Namespace, Group: cmp.Or(item.Group, source.Group), DataID: cmp.Or(item.DataID, source.DataID)}
		changes = append(changes, config.Change{Key: key, Content: []byte(source.Content), Meta: source.Meta})
	}
	if len(changes) == 0 {
		return Transferred{}, config.ErrNothingSelected
	}
	done, err := e.transfer(ctx, who, changes, "cloned", t)
	done.Sources = keysOf(entries)
	return done, err
}

func keysOf(entries []config.Entry) (keys []config.Key) {
	for _, entry := range entries {
		keys = append(keys, entry.Key)
	}
	return keys
}

// transfer commits at least one change, all to one namespace.
func (e *Editor) transfer(ctx context.Context, who auth.Principal, changes []config.Change, why string, t Transfer) (done Transferred, err error) {
	w := config.Write{Changes: changes, Policy: cmp.Or(t.Policy, config.Abort), Supersede: true, InParts: t.inParts, By: config.Author{User: t.User, Message: cmp.Or(t.Message, why)}}
	if w.Policy != config.Abort && w.Policy != config.Skip && w.Policy != config.Overwrite {
		return done, fault.New(fault.Invalid, "config.bad-policy", w.Policy)
	}
	if err := cmp.Or(config.Authorise(who, auth.Write, w.Keys()...), config.AuthoriseMarks(who, w)); err != nil {
		return done, err
	}
	if err := e.Namespaces.Require(ctx, who, t.Namespace); err != nil {
		return done, err
	}
	var result config.Result
	if t.AsNacos {
		result, err = e.Store.Write(ctx, w)
	} else {
		keepAttributes(w.Changes, !t.ClearAttributes)
		result, done.Plan, err = e.Commit(ctx, who, w, t.Review)
	}
	if err != nil {
		return done, err
	}
	if w.Policy == config.Abort && len(result.Existing) > 0 { // A dry run has tried the rest.
		result.Written = nil
	}
	done.sort(w, result)
	return done, nil
}

// sort puts each config of a write in one of the lists.
func (done *Transferred) sort(w config.Write, result config.Result) {
	settled := map[config.Key]bool{}
	for _, v := range result.Written {
		done.Written, settled[v.Key] = append(done.Written, v.Key), true
	}
	for _, item := range cmp.Or(done.Plan, &plan.Plan{}).Items {
		if key := (config.Key{Namespace: item.Namespace, Group: item.Group, DataID: item.Name}); item.Action == plan.Unchanged {
			done.Unchanged, settled[key] = append(done.Unchanged, key), true
		}
	}
	if w.Policy == config.Abort {
		for _, key := range result.Existing {
			done.Conflicts, settled[key] = append(done.Conflicts, key), true
		}
	}
	for _, key := range w.Keys() {
		if !settled[key] {
			done.Skipped = append(done.Skipped, key)
		}
	}
}

// keepAttributes says of each change whether an attribute that it lacks stays as the target has it.
func keepAttributes(changes []config.Change, keep bool) {
	for i := range changes {
		c := &changes[i]
		c.Keep = config.KeepAll
		if !keep {
			c.Keep, c.Meta.Type = "", cmp.Or(c.Meta.Type, config.TypeOf(c.Key.DataID))
		}
	}
}

// snapshot is Search for a copy that will be relied on, so it is never stale.
func (e *Editor) snapshot(ctx context.Context, who auth.Principal, filter config.Filter) ([]config.Entry, error) {
	if err := e.Store.RequireSync(ctx); err != nil {
		return nil, err
	}
	return e.Store.Entries(e.Store.Search(filter, config.ReadableBy(who)))
}
