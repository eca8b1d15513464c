package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/plan"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// A Trial is what a write or a move would do to this node's state at one moment.
// The code that applies the command has worked it out.
type Trial struct {
	Result
	// Configs has each config that the command looked at, in key order.
	Configs []Transition
	// Before has the rollouts of the Result as they stand, by subject. One that begins is not among them.
	Before map[Key]Rollout
	// Changed are the configs that it changes, in order.
	Changed []Key

	pass    pass
	store   *Store
	written map[string][]byte
}

// A Transition is one config before and after. Neither is nil, though either may have no version.
type Transition struct {
	Before, After *Config
	// Withheld is the version that the policy kept from being written, if any.
	Withheld *Version
}

// Content returns the text of a version in the trial, or "" if the history has lost it since.
func (t Trial) Content(v *Version) string {
	if content, isNew := t.written[ordinal(v.ID)]; isNew {
		return decrypted(*v, content).Content
	}
	doc, _ := view(t.store, func(r durable.Reader) (Document, error) { return document(r, *v), nil }) // A failure leaves it blank.
	return doc.Content
}

// ServedAfter reports whether a config has a main version afterwards.
func (t Trial) ServedAfter(key Key) bool {
	i, tried := slices.BinarySearchFunc(t.Configs, key, func(c Transition, key Key) int { return c.Before.Compare(key) })
	if tried {
		return t.Configs[i].After.Main != nil
	}
	return Main(t.store.Lookup(key)) != nil
}

// A dryRun is a transaction that keeps only new content and counters, and those to itself.
// An edit holds the heads that it changes.
type dryRun struct {
	durable.Reader
	kept map[string]map[string][]byte
}

func (d dryRun) Get(bucket, key string) []byte {
	if value, written := d.kept[bucket][key]; written {
		return value
	}
	return d.Reader.Get(bucket, key)
}

func (d dryRun) Put(bucket, key string, value []byte) {
	if kept := d.kept[bucket]; kept != nil {
		kept[key] = value
	}
}

func (dryRun) Delete(string, string) {}
func (dryRun) Index() uint64         { return 0 }
func (dryRun) Time() time.Time       { return time.Now() }
func (dryRun) AfterCommit(func())    {}
func (dryRun) Record(timeline.Event) {}

// try runs an edit that is never committed. command returns the versions that it withheld.
func (s *Store) try(by Author, command func(*edit) map[Key]*Version) (Trial, error) {
	return view(s, func(r durable.Reader) (Trial, error) {
		t := Trial{store: s, written: map[string][]byte{}, Before: map[Key]Rollout{}}
		e := s.edit(dryRun{r, map[string]map[string][]byte{contents: t.written, string(counters): {}}}, by, s.limits.retention())
		e.before = map[Key]*Config{}
		withheld := command(e)
		for key, h := range e.heads {
			t.Configs = append(t.Configs, Transition{Before: e.before[key], After: &h.Config, Withheld: withheld[key]})
		}
		slices.SortFunc(t.Configs, func(a, b Transition) int { return a.Before.Compare(b.Before.Key) })
		for _, moved := range e.result.Rollouts {
			if before, _ := rollouts.Load(&e.Steps, moved.Subject.path()); before.VersionID == moved.VersionID {
				t.Before[moved.Subject] = before
			}
		}
		t.Result, t.Changed, t.pass = e.result, slices.SortedFunc(maps.Keys(e.dirty), Key.Compare), e.pass
		return t, e.Err
	})
}

// Try returns what a write would do, and the write that does exactly that or fails with
// plan.ErrStale. That one lacks the changes that change nothing, and those that the policy withholds.
func (s *Store) Try(w Write) (_ Trial, _ Write, err error) {
	if w.Changes, err = s.encrypt(w.Changes); err != nil {
		return Trial{}, w, err
	}
	if err := s.limits.validateChanges(w); err != nil {
		return Trial{}, w, err
	}
	limits := s.limits
	if w.InParts {
		limits = limits.ForArchive()
	}
	t, err := s.try(w.By, func(e *edit) (withheld map[Key]*Version) {
		w.Changes, withheld = e.sift(w)
		w.Policy = ""
		e.Fail(limits.ValidateWrite(w))
		if e.Err == nil {
			e.write(w)
		}
		return withheld
	})
	if err == nil {
		err = s.usage.checkQuotas(s.growth(w))
	}
	w.If = t.premise()
	// This is what still holds where the premise cannot go with the write, in a cluster of mixed versions.
	w.Supersede = len(t.Before) > 0
	return t, w, err
}

// sift returns the changes that are to be written, each bound to the version that it replaces.
func (e *edit) sift(w Write) (changes []Change, withheld map[Key]*Version) {
	withheld = map[Key]*Version{}
	for _, c := range w.Changes {
		h := e.head(c.Key)
		current := h.Current(c.Gray)
		e.Fail(c.Check(current))
		c.IfNumber = new(0)
		if current != nil {
			c.IfNumber = new(current.Number)
		}
		c.Meta.Secret = c.Meta.Secret || h.Marked && !c.Unmark && !c.Delete
		compared := w.Readable == nil || c.listed || w.Readable(&h.Config)
		inTheWay := cmp.Or(current, h.Current(cmp.Or(c.Gray, Staged)))
		switch {
		case compared && current != nil && c.Gray == "" && c.equals(current):
			if w.Manifest != nil { // The manifest lists it.
				changes = append(changes, c)
			} else if _, manifest := ParseManifest(string(c.Content)); !w.Supersede && (manifest || len(w.Changes) == 1) {
				e.clearWay(c, false) // Writing what is served already must not pass for the end of a rollout.
			}
		case inTheWay != nil && (w.Policy == Skip || w.Policy == Abort):
			e.result.Existing = append(e.result.Existing, c.Key)
			v := Version{Key: c.Key, ID: e.nextID(), Gray: inTheWay.Gray, Meta: c.meta(inTheWay), SHA256: c.sha256(), Size: len(c.Content)}
			e.Put(contents, ordinal(v.ID), c.Content)
			withheld[c.Key] = &v
		default:
			changes = append(changes, c)
		}
	}
	return changes, withheld
}

// equals reports whether the change would write a version's content and attributes again.
func (c Change) equals(v *Version) bool {
	meta := c.meta(v)
	if c.TextSHA256 != "" && v.EncryptedDataKey != "" { // Another key is no change to the text.
		meta.EncryptedDataKey = v.EncryptedDataKey
	}
	return !c.Delete && len(c.Content) == v.Size && meta.equal(v.Meta) && !c.movesMark(v) && c.sha256() == v.SHA256
}

func (m Meta) equal(o Meta) bool {
	return m.Type == o.Type && m.App == o.App && m.Description == o.Description && slices.Equal(m.Tags, o.Tags) &&
		m.Use == o.Use && m.Effect == o.Effect && m.Schema == o.Schema && m.EncryptedDataKey == o.EncryptedDataKey
}

// TryMove is Try for a move.
func (s *Store) TryMove(m Move) (Trial, Move, error) {
	t, err := s.try(Author{}, func(e *edit) map[Key]*Version {
		e.moveIfCurrent(m)
		return nil
	})
	m.If = t.premise()
	return t, m, err
}

// A Premise is the state of some configs on which a command rests. The zero value always holds.
type Premise struct {
	Keys   []Key  `json:"keys"`
	Digest string `json:"digest"`
}

func (t Trial) premise() (p Premise) {
	digest := sha256.New()
	for _, c := range t.Configs {
		p.Keys = append(p.Keys, c.Before.Key)
		fmt.Fprintln(digest, c.Before.State())
	}
	p.Digest = hex.EncodeToString(digest.Sum(nil))
	return p
}

// require fails the edit unless the premise holds.
func (e *edit) require(p Premise) {
	if p.Digest == "" {
		return
	}
	digest := sha256.New()
	for _, key := range p.Keys {
		fmt.Fprintln(digest, e.head(key).State())
	}
	if hex.EncodeToString(digest.Sum(nil)) != p.Digest {
		e.Fail(plan.ErrStale)
	}
}

// State is a line that changes whenever it changes who is served which version. Every node
// makes it as it applies a command, so another form of it takes a new kind of command.
func (c *Config) State() string {
	var line []byte
	if c.Main != nil {
		line = fmt.Append(line, c.Main.ID)
	}
	for _, g := range c.Grays {
		line = fmt.Appendf(line, " %d %t %q %q %q %d %d", g.Version.ID, g.Dormant, g.Rule.IPs, g.Rule.Tag, g.Rule.Labels, g.Rule.Percent, g.Rule.Cut)
	}
	return string(line)
}
