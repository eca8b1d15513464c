// Package config keeps configs, their history and their gray versions in the
// replicated log, along with rollouts, applications' reports and namespaces.
package config

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
)

// The errors that callers tell apart.
var (
	ErrNotFound        = fault.Define(fault.NotFound, "config-not-found")
	ErrNoVersion       = fault.Define(fault.NotFound, "config-version-not-found")
	ErrOtherHistory    = fault.Define(fault.NotFound, "config-version-elsewhere")
	ErrChanged         = fault.Define(fault.Conflict, "config-changed")
	ErrBlank           = fault.Define(fault.Invalid, "config-blank")
	ErrNothingSelected = fault.Define(fault.Invalid, "nothing-selected")
	ErrOutOfTouch      = fault.Define(fault.Unavailable, "out-of-touch")
)

// Key names a config.
type Key struct {
	Namespace string `json:"namespace"`
	Group     string `json:"group"`
	DataID    string `json:"dataId"`
}

func (k Key) String() string { return k.Namespace + "/" + k.Group + "/" + k.DataID }

// ConfigKey gives the key of whatever embeds it.
func (k Key) ConfigKey() Key { return k }

// Compare orders keys by namespace, group and dataId.
func (k Key) Compare(o Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, o.Namespace), cmp.Compare(k.Group, o.Group), cmp.Compare(k.DataID, o.DataID))
}

// Sibling names another config of the same group.
func (k Key) Sibling(dataID string) Key {
	k.DataID = dataID
	return k
}

// path is the key on disk. No name holds a slash, so no path starts another.
func (k Key) path() string { return k.String() + "/" }

// Meta is what is stored beside the content.
type Meta struct {
	// Type is one of Types. It is a label: the store never parses content.
	Type        string   `json:"type,omitempty"`
	App         string   `json:"app,omitempty"`
	Description string   `json:"description,omitempty"`
	Tags        []string `json:"tags,omitempty"`
	Use         string   `json:"use,omitempty"`
	Effect      string   `json:"effect,omitempty"`
	Schema      string   `json:"schema,omitempty"`
	// EncryptedDataKey belongs to content that is encrypted for an SDK's plug-in.
	EncryptedDataKey string `json:"encryptedDataKey,omitempty"`
	// Secret says of a version that reading it takes auth.Secret. In a change it marks the config.
	Secret bool `json:"secret,omitempty"`
}

// Author says who made a change, and why.
type Author struct {
	User    string `json:"user,omitempty"`
	IP      string `json:"ip,omitempty"`
	Message string `json:"message,omitempty"`
}

// AuthorName is the user, or else the address.
func (a Author) AuthorName() message.Message {
	if a.User == "" && a.IP == "" {
		return message.New("config.unknown-author")
	}
	return message.Verbatim(cmp.Or(a.User, a.IP))
}

// ownMessages are those that Rollcall writes in place of a user's. Nodes of every
// version store them as text, so their words never change.
var ownMessages = map[string]*regexp.Regexp{
	"config.why-imported":  regexp.MustCompile(`^imported()$`),
	"config.why-cloned":    regexp.MustCompile(`^cloned()$`),
	"config.why-namespace": regexp.MustCompile(`^its namespace was deleted()$`),
	"config.why-restored":  regexp.MustCompile(`^restore version (\d+)$`),
	"config.why-copied":    regexp.MustCompile(`^copied from (\S+)$`),
	"config.why-backup":    regexp.MustCompile(`^restore from the backup of (\S+)$`),
}

// Why is the message, with a code if it is one of Rollcall's own.
func (a Author) Why() message.Message {
	for code, words := range ownMessages {
		if found := words.FindStringSubmatch(a.Message); found != nil {
			return message.New(code, found[1])
		}
	}
	return message.Verbatim(a.Message)
}

// Op is what a version did to the one before it.
type Op string

// The kinds of version.
const (
	Created Op = "created"
	Updated Op = "updated"
	Deleted Op = "deleted" // The version has no content.
)

// Version is one entry of a config's history.
type Version struct {
	Key
	Meta
	Author
	// ID is unique among the versions of all configs.
	ID uint64 `json:"id"`
	// Number counts the versions of this key from 1, also across deletions.
	Number int `json:"number"`
	// ConfigID is the ID that the config had then.
	ConfigID uint64 `json:"configId"`
	// Replaced is the ID of the version that was served before, if any.
	Replaced uint64    `json:"replaced,omitempty"`
	Op       Op        `json:"op"`
	Time     time.Time `json:"time"`
	// Gray names the gray version that was written. It is empty for the main one.
	Gray   string `json:"gray,omitempty"`
	MD5    string `json:"md5,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
	Size   int    `json:"size"`
	// Source, on the manifest of a release, says where its files are kept.
	Source   Source   `json:"source,omitempty"`
	Approval Approval `json:"approval,omitzero"`
}

// Document is a version with its content. If that has been decrypted, it has no EncryptedDataKey: see AsStored.
type Document struct {
	Version
	Content string `json:"content"`
	from    encryption
}

// Config is what is served under one key now. It is never changed once the
// store has handed it out.
type Config struct {
	Key
	// ID is new each time the config is created.
	ID       uint64    `json:"id"`
	Created  time.Time `json:"created"`
	Creator  Author    `json:"creator"`
	Modified time.Time `json:"modified"`
	// Main is nil when there are only gray versions.
	Main *Version `json:"main,omitempty"`
	// Grays are in the order in which they are tried.
	Grays []Gray `json:"grays,omitempty"`
	// Marked makes every new version secret. It outlives a deletion, and only Change.Unmark ends it.
	Marked bool `json:"marked,omitempty"`
}

// Serve returns the version that a reader gets, or nil. c may be nil.
func (c *Config) Serve(r Reader) *Version {
	if c == nil {
		return nil
	}
	for i := range c.Grays {
		if !c.Grays[i].Dormant && c.Grays[i].Rule.Matches(r) {
			return &c.Grays[i].Version
		}
	}
	return c.Main
}

// MD5 is the digest of what a reader gets, or "" for nothing. c may be nil.
func (c *Config) MD5(r Reader) string {
	if v := c.Serve(r); v != nil {
		return v.MD5
	}
	return ""
}

// Gray returns the gray version of that name, or nil. c may be nil.
func (c *Config) Gray(name string) *Gray {
	if c == nil {
		return nil
	}
	if i := slices.IndexFunc(c.Grays, func(g Gray) bool { return g.Version.Gray == name }); i >= 0 {
		return &c.Grays[i]
	}
	return nil
}

// GrayNames returns the names of the gray versions.
func (c *Config) GrayNames() (names []string) {
	for _, g := range c.Grays {
		names = append(names, g.Version.Gray)
	}
	return names
}

// Current returns the named gray version, or for "" the main one, or nil.
// c may be nil.
func (c *Config) Current(gray string) *Version {
	if g := c.Gray(gray); g != nil {
		return &g.Version
	}
	if c == nil || gray != "" {
		return nil
	}
	return c.Main
}

func (c *Config) exists() bool { return c.Main != nil || len(c.Grays) > 0 }

// Resource is what a right to the config is about.
func (k Key) Resource() auth.Resource {
	return auth.Resource{Area: auth.Config, Namespace: k.Namespace, Group: k.Group, Name: k.DataID}
}

// Authorise checks each key, and then an operator's right to it.
func Authorise(who auth.Principal, action auth.Action, keys ...Key) error {
	for _, key := range keys {
		if err := key.Validate(); err != nil {
			return err
		}
		if err := who.Operate(action, key.Resource()); err != nil {
			return err
		}
	}
	return nil
}
