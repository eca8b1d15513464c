package archive

import (
	"bytes"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// Layout is the name of an archive's list of metadata.
type Layout string

// The layouts.
const (
	// Plain lists only applications, in lines that are not YAML.
	Plain Layout = ".meta.yml"
	// Typed lists each config's type, description and application.
	Typed Layout = ".metadata.yml"
)

type typedList struct {
	Metadata []typedItem `yaml:"metadata"`
}

type typedItem struct {
	App         quoted `yaml:"appName"`
	DataID      quoted `yaml:"dataId"`
	Description quoted `yaml:"desc,omitempty"`
	Group       quoted `yaml:"group"`
	Type        string `yaml:"type"`
	// Tags are in the lists of Nacos 3. We write none, as Nacos 2 refuses a field that it does not know.
	Tags string `yaml:"configTags,omitempty"`
}

// quoted is text that YAML has in double quotes, the one style that keeps every
// line end and leading space.
type quoted string

// MarshalYAML implements yaml.Marshaler.
func (q quoted) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(q)}, nil
}

// entryName is the name of a config's entry, below the archive's root.
func entryName(key config.Key) string { return key.Group + "/" + key.DataID }

// plainName is how the Plain list names a config's application. Two configs can
// have the same, since groups hold dots too.
func plainName(key config.Key) string {
	id := key.DataID
	if dot := strings.LastIndexByte(id, '.'); dot >= 0 {
		id = id[:dot] + "~" + id[dot+1:]
	}
	return key.Group + "." + id + ".app"
}

// A listing is what an archive's list of metadata says.
type listing struct {
	// typed is by entry name, and nil in the Plain layout. apps is by plainName.
	typed map[string]config.Meta
	apps  map[string]string
	// supplements are by entry name.
	supplements map[string]supplement
}

// meta returns what the list says of a config, and whether it may be imported.
func (l listing) meta(key config.Key) (meta config.Meta, listed bool) {
	meta, listed = l.typed[entryName(key)]
	if l.typed == nil {
		meta.App, listed = l.apps[plainName(key)], true
	}
	return l.supplements[entryName(key)].over(meta), listed
}

// writeList returns the list as Nacos writes it.
func writeList(docs []config.Document, layout Layout) (text []byte, err error) {
	if layout == Plain {
		for _, doc := range docs {
			// The format has no escapes, so these would start another entry.
			if doc.App != "" && !strings.ContainsAny(doc.App, "=|\r\n") {
				text = fmt.Appendf(text, "%s=%s\r\n", plainName(doc.Key), doc.App)
			}
		}
		return text, nil
	}
	var typed typedList
	for _, doc := range docs {
		typed.Metadata = append(typed.Metadata, typedItem{
			App: quoted(doc.App), DataID: quoted(doc.DataID), Description: quoted(doc.Description), Group: quoted(doc.Group), Type: doc.Type,
		})
	}
	return yaml.Marshal(typed)
}

// parseList reads a list. Its errors say what is wrong, but not in which file.
func parseList(text []byte, layout Layout, mostConfigs int) (l listing, err error) {
	all := strings.FieldsFuncSeq(strings.TrimPrefix(string(text), "\ufeff"), func(c rune) bool { return c == '\r' || c == '\n' })
	var lines []string
	if l.supplements, lines, err = cutSupplements(all, layout); err != nil {
		return l, err
	}
	if layout == Typed {
		l.typed, err = parseTyped(text, mostConfigs)
		return l, err
	}
	l.apps = map[string]string{}
	for _, line := range lines {
		name, app, ok := strings.Cut(line, "=")
		if ok {
			l.apps[strings.TrimSpace(name)] = strings.TrimSpace(app)
		} else if strings.TrimSpace(line) != "" {
			return l, fault.New(fault.Invalid, "archive.bad-line", line)
		}
	}
	return l, nil
}

// usualPiece is how much of a Typed list is parsed at once, if it can be cut there.
const usualPiece = 1 << 20

var firstItem = regexp.MustCompile(`^(?:\x{feff})?metadata: *\r?(\n *- )`)

// typedItems parses a long list in pieces, which it cuts between two items.
func typedItems(text []byte, most int) (items []typedItem, err error) {
	var key []byte
	first := firstItem.FindSubmatch(text)
	for len(text) > 0 {
		end := len(text)
		if first != nil && end > usualPiece {
			before, _, _ := bytes.Cut(text[usualPiece:], first[1])
			end = usualPiece + len(before)
		}
		if end > longestPiece {
			return nil, fault.New(fault.TooLarge, "archive.list-too-large", longestPiece)
		}
		var parsed typedList
		if err := yaml.Unmarshal(slices.Concat(key, text[:end]), &parsed); err != nil {
			return nil, err
		}
		items, text, key = append(items, parsed.Metadata...), text[end:], []byte("metadata:")
		if len(items) > most*entriesPerConfig {
			return nil, fault.New(fault.TooLarge, "config.batch-too-many", most)
		}
	}
	return items, nil
}

func parseTyped(text []byte, most int) (map[string]config.Meta, error) {
	items, err := typedItems(text, most)
	if err != nil {
		return nil, err
	}
	typed := map[string]config.Meta{}
	for i, item := range items {
		if item.Group == "" || item.DataID == "" || item.Type == "" {
			return nil, fault.New(fault.Invalid, "archive.item-incomplete", i+1)
		}
		meta := config.Meta{Type: item.Type, App: string(item.App), Description: string(item.Description)}
		for tag := range strings.SplitSeq(item.Tags, ",") {
			if trimmed := strings.TrimSpace(tag); trimmed != "" {
				meta.Tags = append(meta.Tags, trimmed)
			}
		}
		name := entryName(config.Key{Group: string(item.Group), DataID: string(item.DataID)})
		if first, twice := typed[name]; twice && !reflect.DeepEqual(first, meta) {
			return nil, fault.New(fault.Invalid, "archive.listed-twice", name)
		}
		typed[name] = meta
	}
	if len(typed) == 0 {
		return nil, fault.New(fault.Invalid, "archive.list-empty")
	}
	return typed, nil
}
