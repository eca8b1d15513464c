package config

import (
	"cmp"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/quota"
)

// Keep says which empty fields of a change's Meta take the values that the
// config has.
type Keep string

// The choices, besides "" for none.
const (
	KeepOwner Keep = "owner" // The application and the tags.
	KeepAll   Keep = "all"   // All; a new config's type comes from its dataId.
)

// Change writes or deletes one version of one config.
type Change struct {
	Key     Key    `json:"key"`
	Delete  bool   `json:"delete,omitempty"`
	Content []byte `json:"content,omitempty"`
	Meta    Meta   `json:"meta,omitzero"`
	Keep    Keep   `json:"keep,omitempty"`
	// Gray and Rule name a gray version in place of the main one.
	Gray string `json:"gray,omitempty"`
	Rule Rule   `json:"rule,omitzero"`
	// IfMD5 must be the current md5, unless there is no current version.
	IfMD5 string `json:"ifMd5,omitempty"`
	// IfNumber must be the current version's number, or 0 if there is none.
	IfNumber *int `json:"ifNumber,omitempty"`
	// Source is set only on the manifest of a release.
	Source Source `json:"source,omitempty"`
	// Unmark ends what Meta.Secret began. Without either, the config stays as secret as it is.
	Unmark bool `json:"unmark,omitempty"`
	// TextSHA256 is the digest of what Content decrypts to, if it does. The store fills it in.
	TextSHA256 string `json:"textSha256,omitempty"`

	// listed is set on the members of a release that has been flattened.
	listed bool
	// uncounted keeps a manifest among the changes from counting against the limits on a batch.
	uncounted bool
}

// ForGray returns the change for the beta version or else the version of a tag, if either is named.
func (c Change) ForGray(beta bool, tag string) Change {
	if beta {
		c.Gray = Beta
	} else if tag != "" {
		c.Gray, c.Rule.Tag = TagGray(tag), tag
	}
	return c
}

// Policy says what a write does about configs that exist already.
type Policy string

// The policies. The zero value overwrites.
const (
	Overwrite Policy = "overwrite"
	Skip      Policy = "skip"
	Abort     Policy = "abort" // Write nothing at all.
)

// Write is a set of changes that take effect together or not at all.
type Write struct {
	Changes []Change `json:"changes"`
	By      Author   `json:"by"`
	Policy  Policy   `json:"policy,omitempty"`
	// Supersede aborts a rollout that is in the way. Without it, that is
	// ErrRolloutActive.
	Supersede bool `json:"supersede,omitempty"`
	// Manifest makes the changes a release. It gives the manifest's key and
	// conditions; its content is made as the write is applied.
	Manifest *Change `json:"manifest,omitempty"`
	// Stage starts a rollout, whose rule selects Targets clients, in place of
	// changing the main versions.
	Stage   *Plan `json:"stage,omitempty"`
	Targets int   `json:"targets,omitempty"`
	// Users become the rollout's.
	Users []string `json:"users,omitempty"`
	// InParts lets Try take as much as an archive holds. Trial.Parts then cuts it into batches.
	InParts bool `json:"-"`
	// FromApplication keeps the write out of the quota's reserve.
	FromApplication bool `json:"-"`
	// Readable, if set, keeps Try from comparing content with that of any other config, which would confirm a guess.
	Readable Visible `json:"-"`
	// If is filled in by Try.
	If Premise `json:"if,omitzero"`
}

// Result is what a write did.
type Result struct {
	Written []Version `json:"written,omitempty"`
	// Existing are the configs that made the policy skip them or abort.
	Existing []Key `json:"existing,omitempty"`
	// Rollouts are those that started or moved.
	Rollouts []Rollout `json:"rollouts,omitempty"`
}

// writeCommand carries the proposer's limits, since nodes that trimmed by
// their own settings would diverge.
type writeCommand struct {
	Write
	Retention retention `json:"retention"`
	APIKey    string    `json:"apiKey,omitempty"`
}

// firstForm leaves out what the kind config.write lacks.
func (c writeCommand) firstForm() (_ writeCommand, differs bool) {
	differs, c.Users, c.If = len(c.Users) > 0 || c.If.Digest != "" || c.Retention.Age != 0, nil, Premise{}
	c.Retention.Age = 0
	if slices.ContainsFunc(c.Changes, func(c Change) bool { return c.Source != "" || c.TextSHA256 != "" }) {
		differs, c.Changes = true, slices.Clone(c.Changes)
		for i := range c.Changes {
			c.Changes[i].Source, c.Changes[i].TextSHA256 = "", ""
		}
	}
	if c.Manifest != nil && c.Manifest.Source != "" {
		differs, c.Manifest = true, new(*c.Manifest)
		c.Manifest.Source = ""
	}
	return c, differs
}

// Write validates and commits a write. Every change of a config but a migration's
// goes this way. Its author is whom durable.By has named, if that is a user.
func (s *Store) Write(ctx context.Context, w Write) (_ Result, err error) {
	origin := durable.OriginOf(ctx)
	w.By.User, w.By.IP = cmp.Or(origin.Actor, w.By.User), origin.Client
	if w.Changes, err = s.encrypt(w.Changes); err != nil {
		return Result{}, err
	}
	if err := s.limits.ValidateWrite(w); err != nil {
		return Result{}, err
	}
	if !slices.ContainsFunc(w.Changes, func(c Change) bool { return !c.Delete }) {
		ctx = durable.Freeing(ctx) // A purge can follow.
	}
	deletes := slices.ContainsFunc(w.Changes, func(c Change) bool { return c.Delete })
	command := writeCommand{Write: w, Retention: s.retentionFor(1, deletes, w.Keys()...), APIKey: apiKeyOf(ctx).name}
	propose := s.write
	if slices.ContainsFunc(w.Changes, Change.namesMark) {
		command.Retention = s.limits.retention() // It may change manifests too.
		propose = s.writeMarks
	}
	return s.withinQuotas(ctx, func() quota.Tally { return s.growth(w) }, func() (Result, error) { return s.counted(propose(ctx, command)) })
}

// Check reports whether the change's conditions hold against the current
// version, which may be nil.
func (c Change) Check(current *Version) error {
	switch {
	case current == nil && c.IfNumber != nil && *c.IfNumber != 0:
		return ErrChanged.With("config.base-deleted", c.Key, *c.IfNumber)
	case current == nil:
		return nil
	case c.IfMD5 != "" && c.IfMD5 != current.MD5:
		return ErrChanged.With("config.md5-moved", c.Key, c.IfMD5)
	case c.IfNumber != nil && *c.IfNumber == 0:
		return ErrChanged.With("plan.exists", c.Key, current.Number, current.AuthorName())
	case c.IfNumber != nil && *c.IfNumber != current.Number:
		return ErrChanged.With("config.base-moved",
			c.Key, current.Number, current.AuthorName(), *c.IfNumber)
	}
	return nil
}

// MD5 is the digest by which clients compare content.
func MD5(content []byte) string {
	sum := md5.Sum(content)
	return hex.EncodeToString(sum[:])
}

// SHA256 is the digest that manifests hold.
func SHA256(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// meta is what the change stores beside its content, given the version before.
func (c Change) meta(before *Version) Meta {
	m, old := c.Meta, Meta{Type: TypeOf(c.Key.DataID)}
	if before != nil {
		old = before.Meta
	}
	if c.Keep != "" {
		m.App = cmp.Or(m.App, old.App)
		if len(m.Tags) == 0 {
			m.Tags = old.Tags
		}
	}
	if c.Keep == KeepAll {
		m.Type, m.Description = cmp.Or(m.Type, old.Type), cmp.Or(m.Description, old.Description)
		m.Use, m.Effect, m.Schema = cmp.Or(m.Use, old.Use), cmp.Or(m.Effect, old.Effect), cmp.Or(m.Schema, old.Schema)
		// A data key fits only the ciphertext that it came with.
		if m.EncryptedDataKey == "" && old.EncryptedDataKey != "" && before.MD5 == MD5(c.Content) {
			m.EncryptedDataKey = old.EncryptedDataKey
		}
	}
	m.Type = KnownType(m.Type)
	return m
}

// Keys lists the configs that the write may change.
func (w Write) Keys() []Key {
	var keys []Key
	for _, c := range w.Changes {
		keys = append(keys, c.Key)
	}
	if w.Manifest != nil {
		keys = append(keys, w.Manifest.Key)
	}
	return keys
}
