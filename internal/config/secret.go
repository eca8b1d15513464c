package config

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// Secret reports whether it takes auth.Secret to read the config. c may be nil.
func (c *Config) Secret() bool {
	return c != nil && (c.Marked || c.Main != nil && c.Main.Secret || slices.ContainsFunc(c.Grays, func(g Gray) bool { return g.Version.Secret }))
}

// Visible is a filter of configs.
type Visible func(*Config) bool

// ReadableBy returns the filter of the configs that someone may read.
func ReadableBy(who auth.Principal) Visible {
	return func(c *Config) bool { return mayRead(who, c.Key, c.Secret()) }
}

// ReadableBy is the function of that name for keys. It goes by what each config is when it is asked.
func (s *Store) ReadableBy(who auth.Principal) func(Key) bool {
	return func(key Key) bool { return mayRead(who, key, s.Lookup(key).Secret()) }
}

// Reveals reports whether someone may read a version: its content, its digests and its attributes.
func Reveals(who auth.Principal, v *Version) bool { return mayRead(who, v.Key, v.Secret) }

func mayRead(who auth.Principal, key Key, secret bool) bool {
	return who.Can(auth.Read, key.Resource()) && (!secret || who.Can(auth.Secret, key.Resource()))
}

// Require refuses a secret version to those without the right. The caller has checked the right to read.
func (v *Version) Require(who auth.Principal) error {
	if v == nil || !v.Secret {
		return nil
	}
	return requireSecret(who, v.Key, "secret.no-right")
}

// RequireSecret is Version.Require for the configs as they are served now.
func (s *Store) RequireSecret(who auth.Principal, keys ...Key) error {
	for _, key := range keys {
		if s.Lookup(key).Secret() {
			if err := requireSecret(who, key, "secret.no-right"); err != nil {
				return err
			}
		}
	}
	return nil
}

// AuthoriseMarks checks the right to set or to take away the marks that a write names.
func AuthoriseMarks(who auth.Principal, w Write) error {
	for _, c := range w.Changes {
		if c.namesMark() {
			if err := requireSecret(who, c.Key, "secret.no-right-to-mark"); err != nil {
				return err
			}
		}
	}
	return nil
}

func requireSecret(who auth.Principal, key Key, code string) error {
	err := who.Require(auth.Secret, key.Resource())
	if errors.Is(err, auth.ErrNoRight) {
		return auth.ErrNoRight.With(code, key, who.Name(), strconv.Quote(key.Resource().Pattern()))
	}
	return err
}

// HidesPast reports whether the history of a config has a version that is secret from someone. Whatever
// may tell of a version that is no longer served, such as the md5 that a client still holds, is then secret too.
func (s *Store) HidesPast(who auth.Principal, key Key) bool {
	if who.Can(auth.Secret, key.Resource()) {
		return false
	}
	history, err := s.History(key)
	return err != nil || slices.ContainsFunc(history, func(v Version) bool { return v.Secret })
}

// OpenHistory is History without the versions that are secret from those who may read the config as it is now.
func (s *Store) OpenHistory(key Key) ([]Version, error) {
	history, err := s.History(key)
	if s.Lookup(key).Secret() {
		return history, err
	}
	return slices.DeleteFunc(history, func(v Version) bool { return v.Secret }), err
}

func (c Change) namesMark() bool { return c.Meta.Secret || c.Unmark }

// movesMark reports whether the change would be secret where a version is not, or the reverse.
func (c Change) movesMark(v *Version) bool { return c.Meta.Secret && !v.Secret || c.Unmark && v.Secret }

// moveMark sets or takes away a config's mark, if the change says so. Marking covers the
// versions that are there already, since they are likely to hold the same password.
func (e *edit) moveMark(h *head, c Change) {
	switch {
	case c.Delete:
	case c.Unmark && h.Marked && (c.Gray != "" || len(h.Grays) > 0):
		e.Fail(fault.New(fault.Conflict, "secret.has-grays", c.Key))
	case c.Unmark:
		h.Marked = false
	case c.Meta.Secret && !h.Marked:
		h.Marked = true
		history, err := versions.List(e.Tx, h.path())
		e.Fail(err)
		for _, v := range history {
			e.conceal(v)
		}
		if len(history) > 0 {
			e.marked = append(e.marked, h.Key)
		}
	}
}

// conceal makes a stored version secret.
func (e *edit) conceal(v Version) {
	v.Secret = true
	versions.Store(&e.Steps, v.path(), v)
	h := e.head(v.Key)
	if h.Main != nil && h.Main.ID == v.ID {
		h.Main = &v
	}
	if g := h.Gray(v.Gray); g != nil && g.Version.ID == v.ID {
		g.Version = v
	}
	e.dirty[v.Key] = true
}

// listsSecret reports whether content is a manifest with the digest of a marked config. A guess
// at that config could be tried against the digest, so this version of the manifest is secret too.
func (e *edit) listsSecret(key Key, content []byte) bool {
	if !bytes.Contains(content, []byte(manifestFormat)) {
		return false
	}
	manifest, _ := ParseManifest(string(content))
	for dataID := range manifest.Configs {
		member := e.heads[key.Sibling(dataID)]
		if member == nil { // Through e.head it would become a part of the plan.
			stored, _ := heads.Load(&e.Steps, key.Sibling(dataID).path())
			member = &stored
		}
		if member.Marked {
			return true
		}
	}
	return false
}

// concealManifests makes secret the stored manifests that list a config which this edit has marked.
func (e *edit) concealManifests() {
	done := map[Key]bool{}
	for _, key := range e.marked {
		group := key.Sibling("")
		if done[group] {
			continue
		}
		done[group] = true
		var candidates []Version
		for _, raw := range e.Scan(string(versions), group.String()) {
			if bytes.Contains(raw, []byte(`"type":"json"`)) { // Far cheaper than decoding.
				var v Version
				e.Err = cmp.Or(e.Err, durable.Unmarshal(raw, &v))
				candidates = append(candidates, v)
			}
		}
		for _, v := range candidates {
			if !v.Secret && e.listsSecret(v.Key, e.Get(contents, ordinal(v.ID))) {
				e.conceal(v)
			}
		}
	}
}
