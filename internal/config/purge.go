package config

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/plan"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Purge asks to erase history for good: one version of a config, all its versions that
// are not in use, or all that is left of the deleted configs of the key's namespace.
type Purge struct {
	Key     Key
	Version int
	Deleted bool
	// Message is for whoever must approve it.
	Message string
	plan.Review
}

// A purgeCommand is a Purge. For the deleted configs its key has only a namespace.
type purgeCommand struct {
	Key     Key `json:"key"`
	Version int `json:"version,omitempty"`
	// If, unless empty, must be the basis of the erasure.
	If string `json:"if,omitempty"`
}

// Purged is what a purge erased.
type Purged struct {
	Configs  int        `json:"configs"`
	Versions int        `json:"versions"`
	Bytes    int        `json:"bytes"`
	Plan     *plan.Plan `json:"plan,omitempty"`
	Pending  []string   `json:"pending,omitempty" doc:"The nodes that have not confirmed yet that the bytes have left their files. Each sees to that once it has caught up."`
}

// Purge erases history, also from every node's files. It works on a disk that refuses other writes.
func (s *Store) Purge(ctx context.Context, req Purge) (Purged, error) {
	key := req.Key
	if req.Deleted == (key.DataID != "") || req.Deleted && req.Version != 0 {
		return Purged{}, fault.New(fault.Invalid, "config.purge-what")
	}
	command := purgeCommand{Key: key, Version: req.Version}
	if req.Deleted {
		command.Key, key.DataID = Key{Namespace: key.Namespace}, "any"
	}
	if err := key.Validate(); err != nil {
		return Purged{}, err
	}
	s.Sync(ctx)
	tried, p, err := s.tryPurge(command)
	if err != nil {
		return Purged{}, err
	}
	purged := tried.Purged
	if req.Plan != "" || len(p.Protected) > 0 {
		command.If = tried.basis()
	}
	err = req.Apply(p, func() (err error) {
		if len(p.Protected) > 0 {
			body := ChangeBody{Command: Command{Purge: &command}, Keys: tried.keys()}
			return s.File(ctx, Filing{ChangeBody: body, Totals: p.Totals, By: Author{Message: req.Message}}, key.Namespace)
		}
		purged, err = s.purge(durable.Freeing(ctx), command)
		return err
	})
	purged.Plan = p
	return purged, err
}

func (s *Store) tryPurge(command purgeCommand) (e *erasure, p *plan.Plan, err error) {
	err = s.log.View(func(r durable.Reader) (err error) {
		e = s.erase(dryRun{Reader: r}, command)
		p = plan.New(e.items, append(e.warnings, message.New("purge.backups-keep"))...)
		p.Protected, err = pass{}.closed(r, e.keys())
		return cmp.Or(e.Err, err)
	})
	return e, p, err
}

// PlanPurge returns the plan of a request's purge.
func (s *Store) PlanPurge(c Command) (*plan.Plan, error) {
	e, p, err := s.tryPurge(*c.Purge)
	if err == nil && e.basis() != c.Purge.If {
		err = plan.ErrStale
	}
	return p, err
}

func (s *Store) applyPurge(tx durable.Tx, p purgeCommand) (Purged, error) {
	return s.purgeWith(tx, p, pass{})
}

func (s *Store) purgeWith(tx durable.Tx, p purgeCommand, with pass) (Purged, error) {
	e := s.erase(tx, p)
	e.pass = with
	e.guard(e.keys())
	if p.If != "" && p.If != e.basis() {
		return Purged{}, plan.ErrStale
	}
	if e.Versions > 0 {
		detail := message.New("config.event-purged", e.Versions, e.Configs)
		if p.Version != 0 {
			detail = message.New("config.event-purged-version", p.Version)
		}
		tx.Record(p.Key.event(timeline.ConfigDeleted, "purged", detail, message.Message{}))
	}
	e.voidPurged(append(e.keys(), p.Key))
	e.Fail(durable.Wipe(tx)) // Also if nothing was erased: what the history dropped by itself may be in the files.
	return e.Purged, e.Err
}

// An erasure is the work of one purgeCommand, and the items of its plan.
type erasure struct {
	*edit
	Purged
	items    []plan.Item
	warnings []message.Message
	rejected map[Key][]Rollout
}

// basis changes with the versions that are erased. Every node makes it as it applies the command.
func (e *erasure) basis() string {
	var text []byte
	for _, item := range e.items {
		text = fmt.Appendln(text, item.Basis)
	}
	return SHA256(text)
}

// keys are the configs that lose history, in order.
func (e *erasure) keys() (keys []Key) {
	for _, item := range e.items {
		keys = append(keys, Key{Namespace: item.Namespace, Group: item.Group, DataID: item.Name})
	}
	return slices.Compact(keys)
}

func (s *Store) erase(tx durable.Tx, p purgeCommand) *erasure {
	e := &erasure{edit: s.edit(tx, Author{}, retention{}), rejected: map[Key][]Rollout{}}
	e.erased = map[string]bool{}
	if p.Key.DataID == "" {
		e.deletedIn(p.Key.Namespace)
		return e
	}
	h, found := heads.Load(&e.Steps, p.Key.path())
	history, err := versions.List(tx, p.Key.path())
	e.Fail(err)
	if !found {
		e.Fail(notFound(p.Key))
		return e
	}
	if p.Version != 0 {
		e.fromHistory(h, e.oneOf(&h, history, p.Version))
	} else {
		e.fromHistory(h, slices.DeleteFunc(history, h.serves))
	}
	return e
}

func (h *head) serves(v Version) bool {
	current := h.Current(v.Gray)
	return current != nil && current.ID == v.ID
}

func (e *erasure) deletedIn(namespace string) {
	all, err := heads.List(e.Tx, namespace+"/")
	e.Fail(err)
	for _, h := range all {
		if h.exists() {
			continue
		}
		e.items = append(e.items, plan.Item{
			Action: plan.Delete, Kind: plan.History, Namespace: h.Namespace, Group: h.Group, Name: h.DataID, Basis: fmt.Sprintf("%d %d %d", h.ID, h.LastNumber, h.Versions),
		})
		e.Configs, e.Versions, e.Bytes = e.Configs+1, e.Versions+h.Versions, e.Bytes+h.Bytes
		e.dropTraces(h.Key, func(string) bool { return true })
		e.dequeue(deletedQueue, h.DeletedTicket)
		e.forget(h.path())
	}
}

// oneOf returns the version with a number, if that may be erased by itself.
func (e *erasure) oneOf(h *head, history []Version, number int) []Version {
	at := slices.IndexFunc(history, func(v Version) bool { return v.Number == number })
	if at < 0 {
		e.Fail(ErrNoVersion.With("config.no-such-version", h.Key))
		return nil
	}
	v := history[at]
	if h.serves(v) {
		e.Fail(fault.New(fault.Conflict, "purge.is-served", number, h.Key))
	} else if v.Op == Deleted {
		e.Fail(fault.New(fault.Invalid, "purge.is-deletion", number, h.Key))
	}
	var alike []string
	for _, other := range history {
		if other.SHA256 == v.SHA256 && other.ID != v.ID {
			alike = append(alike, strconv.Itoa(other.Number))
		}
	}
	if len(alike) > 0 {
		e.warnings = append(e.warnings, message.New("purge.same-content", NameSome(alike)))
	}
	return []Version{v}
}

// fromHistory erases some versions of one config, and with the last of them the config.
func (e *erasure) fromHistory(h head, doomed []Version) {
	for _, v := range doomed {
		e.items = append(e.items, plan.Item{
			Action: plan.Delete, Kind: plan.History, Namespace: v.Namespace, Group: v.Group, Name: v.DataID,
			Gray: v.Gray, Version: v.Number, Author: cmp.Or(v.User, v.IP), Written: v.Time, Basis: ordinal(v.ID),
		})
		e.Configs, e.Versions, e.Bytes = 1, e.Versions+1, e.Bytes+v.Size
		h.Versions, h.Bytes = h.Versions-1, h.Bytes-v.Size
	}
	e.dropTraces(h.Key, func(md5 string) bool {
		served := h.Main != nil && h.Main.MD5 == md5 || slices.ContainsFunc(h.Grays, func(g Gray) bool { return g.Version.MD5 == md5 })
		return md5 != "" && !served && slices.ContainsFunc(doomed, func(v Version) bool { return v.MD5 == md5 })
	})
	e.erase(doomed)
	e.storeHead(&h)
	if h.Versions == 0 {
		e.dequeue(deletedQueue, h.DeletedTicket)
		e.forget(h.path())
	}
}

// dropTraces removes what applications have said of the versions that are gone:
// a report has the md5 of its version, and an error may quote it.
func (e *erasure) dropTraces(key Key, gone func(md5 string) bool) {
	var paths []string
	for path := range e.Scan(string(reports), key.path()) {
		paths = append(paths, path)
	}
	for _, path := range paths {
		if r, _ := reports.Load(&e.Steps, path); gone(r.MD5) {
			e.dequeue(reportOrder, r.ID)
			reports.Delete(e.Tx, path)
		} else if gone(r.Running) || r.Rival != nil && gone(r.Rival.Running) {
			for _, said := range []*Report{&r, r.Rival} {
				if said != nil && gone(said.Running) {
					said.Running = ""
				}
			}
			reports.Store(&e.Steps, path, r)
		}
	}
	for _, r := range e.rejectedIn(key.Sibling("")) {
		if slices.Contains(r.Keys, key) && e.Get(string(rollouts), r.Subject.path()) != nil {
			r.Error = ""
			rollouts.Store(&e.Steps, r.Subject.path(), r)
		}
	}
}

// rejectedIn returns the rollouts of a group that have an application's error.
func (e *erasure) rejectedIn(group Key) []Rollout {
	if _, read := e.rejected[group]; !read {
		all, err := rollouts.List(e.Tx, group.String())
		e.Fail(err)
		e.rejected[group] = slices.DeleteFunc(all, func(r Rollout) bool { return r.Error == "" })
	}
	return e.rejected[group]
}
