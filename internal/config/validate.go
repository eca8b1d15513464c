package config

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
)

// Limits bound what is stored and listened to. A zero field means its default.
type Limits struct {
	// ContentBytes bounds one config: 10 MiB, the most that SDKs can receive.
	ContentBytes int
	// BatchBytes (32 MiB) and BatchConfigs (10,000) bound one write, such as a
	// clone or a release, which is one entry of the log.
	BatchBytes   int
	BatchConfigs int
	// ArchiveBytes (256 MiB) and ArchiveConfigs (200,000) bound an export, and an import that is written in parts.
	ArchiveBytes, ArchiveConfigs int
	// Listens bounds the keys of one connection or long poll: 10,000.
	Listens int
	// HistoryVersions (100) and HistoryBytes (64 MiB) bound one config's history.
	HistoryVersions int
	HistoryBytes    int
	// HistoryAge keeps up to ten times HistoryVersions and DeletedConfigs while they are younger than this. Here zero means none.
	HistoryAge time.Duration
	// DeletedConfigs is how many deleted configs keep their history whatever their age: 10,000.
	DeletedConfigs int
	// Reports is how many applications' reports are kept in all: 200,000.
	Reports int
}

// WithDefaults fills in the zero fields.
func (l Limits) WithDefaults() Limits {
	return Limits{
		ContentBytes:    cmp.Or(l.ContentBytes, 10<<20),
		BatchBytes:      cmp.Or(l.BatchBytes, 32<<20),
		BatchConfigs:    cmp.Or(l.BatchConfigs, 10_000),
		ArchiveBytes:    cmp.Or(l.ArchiveBytes, 256<<20),
		ArchiveConfigs:  cmp.Or(l.ArchiveConfigs, 200_000),
		Listens:         cmp.Or(l.Listens, 10_000),
		HistoryVersions: cmp.Or(l.HistoryVersions, 100),
		HistoryBytes:    cmp.Or(l.HistoryBytes, 64<<20),
		HistoryAge:      l.HistoryAge,
		DeletedConfigs:  cmp.Or(l.DeletedConfigs, 10_000),
		Reports:         cmp.Or(l.Reports, 200_000),
	}
}

// Lengths in characters, none below what any Nacos version accepts.
const (
	maxName       = 256
	maxShortTag   = 64
	maxText       = 1024
	maxSchema     = 32768
	maxTags       = 32
	maxRuleIPs    = 10_000
	maxLabels     = 64
	maxLabelBytes = 4096
)

// Types lists the types of content.
func Types() []string {
	return []string{"text", "json", "xml", "yaml", "html", "properties", "toml", "unset"}
}

// KnownType returns name as one of Types, or "text".
func KnownType(name string) string {
	name = strings.ToLower(name)
	if slices.Contains(Types(), name) {
		return name
	}
	return "text"
}

// TypeOf guesses the type from the ending of a dataId.
func TypeOf(dataID string) string {
	switch ext := strings.ToLower(strings.TrimPrefix(path.Ext(dataID), ".")); ext {
	case "yml":
		return "yaml"
	case "htm":
		return "html"
	default:
		return KnownType(ext)
	}
}

// Validate refuses a key that Nacos 1.4, the most lenient version, refuses.
func (k Key) Validate() error {
	return cmp.Or(
		ValidateName("dataId", k.DataID),
		ValidateName("group", k.Group),
		ValidateName("namespace", k.Namespace),
	)
}

// ValidateName checks one part of a key, or a tag.
func ValidateName(what, name string) error {
	if name == "" {
		return &fault.FieldError{Field: what, Blank: true, Err: fault.New(fault.Invalid, "config.required", field(what))}
	}
	if err := checkLength(what, name, maxName); err != nil {
		return err
	}
	for _, r := range name {
		if !auth.InName(r) {
			return &fault.FieldError{Field: what, Err: fault.New(fault.Invalid, "config.bad-name", field(what), name)}
		}
	}
	return nil
}

func field(what string) message.Message { return message.New("configfield." + what) }

func checkLength(what, text string, limit int) error {
	if len(text) > limit && utf8.RuneCountInString(text) > limit {
		return &fault.FieldError{Field: what, Longest: limit, Err: fault.New(fault.Invalid, "config.too-long", field(what), limit)}
	}
	return nil
}

func (m Meta) validate() error {
	if len(m.Tags) > maxTags {
		return fault.New(fault.Invalid, "config.too-many-tags", maxTags)
	}
	err := cmp.Or(
		checkLength("type", m.Type, maxShortTag),
		checkLength("application", m.App, maxName),
		checkLength("description", m.Description, maxText),
		checkLength("use", m.Use, maxName),
		checkLength("effect", m.Effect, maxName),
		checkLength("schema", m.Schema, maxSchema),
		checkLength("data-key", m.EncryptedDataKey, maxSchema),
	)
	for _, tag := range m.Tags {
		err = cmp.Or(err, checkLength("tag", tag, maxShortTag))
	}
	return err
}

func (a Author) validate() error {
	return cmp.Or(checkLength("user", a.User, maxName), checkLength("address", a.IP, maxName), checkLength("message", a.Message, maxText))
}

// Validate bounds what a client may say of itself.
func (id Identity) Validate() error {
	return cmp.Or(checkLength("address", id.IP, maxName), checkLength("application", id.App, maxName), checkLabels(id.Labels))
}

func checkLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return fault.New(fault.Invalid, "config.too-many-labels", maxLabels)
	}
	size := 0
	for name, value := range labels {
		size += len(name) + len(value)
	}
	if size > maxLabelBytes {
		return fault.New(fault.Invalid, "config.labels-too-long", maxLabelBytes)
	}
	return nil
}

// Validate bounds a rule.
func (rule Rule) Validate() error {
	switch {
	case len(rule.IPs) > maxRuleIPs:
		return fault.New(fault.Invalid, "rollout.too-many-addresses", maxRuleIPs)
	case rule.Percent < 0 || rule.Percent > 100:
		return fault.New(fault.Invalid, "rollout.bad-percent")
	}
	err := checkLabels(rule.Labels)
	if rule.Tag != "" {
		err = cmp.Or(err, ValidateName("tag", rule.Tag))
	}
	for _, ip := range rule.IPs {
		err = cmp.Or(err, checkLength("address", ip, maxName))
	}
	return err
}

// Validate refuses a change that must not reach the log.
func (l Limits) Validate(c Change) error {
	if err := cmp.Or(c.Key.Validate(), c.Meta.validate(), c.Rule.Validate(), checkLength("md5", c.IfMD5, maxName)); err != nil {
		return err
	}
	switch {
	case c.Delete:
		return nil
	case len(c.Content) > l.ContentBytes:
		return fault.New(fault.TooLarge, "config.too-large", c.Key.DataID, len(c.Content), l.ContentBytes)
	case len(bytes.TrimSpace(c.Content)) == 0:
		return ErrBlank.With("config.blank", c.Key.DataID)
	case !utf8.Valid(c.Content):
		// SDKs hash what they decoded, so they would never agree on the md5.
		return fault.New(fault.Invalid, "config.not-utf8", c.Key.DataID)
	}
	return nil
}

// ValidateWrite refuses a write that must not reach the log.
func (l Limits) ValidateWrite(w Write) error {
	configs, size := 0, 0
	for _, c := range w.Changes {
		if !c.uncounted {
			configs, size = configs+1, size+Step{Content: c.Content, Meta: c.Meta}.Size()
		}
	}
	if err := l.validateChanges(w); err != nil || configs <= 1 {
		return err
	}
	return l.CheckBatch(configs, size)
}

// validateChanges is ValidateWrite without the limits on a batch.
func (l Limits) validateChanges(w Write) error {
	seen := make(map[Key]bool, len(w.Changes))
	if w.Manifest != nil {
		if err := cmp.Or(w.Manifest.Key.Validate(), checkLength("source", string(w.Manifest.Source), maxText)); err != nil {
			return err
		}
		seen[w.Manifest.Key] = true
	}
	for _, c := range w.Changes {
		if err := l.Validate(c); err != nil {
			return err
		}
		if seen[c.Key] {
			return fault.New(fault.Invalid, "config.named-twice", c.Key)
		}
		if c.Delete && w.Stage != nil {
			return fault.New(fault.Invalid, "config.staged-deletion", c.Key)
		}
		seen[c.Key] = true
	}
	return w.By.validate()
}

// CheckBatch refuses a set of configs that is too large to move at once.
func (l Limits) CheckBatch(configs, size int) error {
	switch {
	case configs > l.BatchConfigs:
		return fault.New(fault.TooLarge, "config.batch-too-many", l.BatchConfigs)
	case size > l.BatchBytes:
		return fault.New(fault.TooLarge, "config.batch-too-large", l.BatchBytes)
	}
	return nil
}

// namedInRefusal is how many configs or services a refusal names.
const namedInRefusal = 10

// NameSome lists the first few of some names or messages, and counts the rest.
func NameSome[T string | message.Message](all []T) message.Message {
	var parts []message.Message
	for _, name := range all[:min(len(all), namedInRefusal)] {
		part, worded := any(name).(message.Message)
		if !worded {
			part = message.Verbatim(fmt.Sprint(name))
		}
		parts = append(parts, part)
	}
	if more := len(all) - len(parts); more > 0 {
		return message.New("config.and-more", message.Join("join.comma", parts...), more)
	}
	return message.Join("join.comma", parts...)
}
