package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/fault"
)

// The reasons why an archive is refused, besides its size.
var (
	ErrUnreadable = fault.Sentinel(fault.Invalid, "archive-unreadable", "the file is not a readable zip archive")
	ErrMetadata   = fault.Sentinel(fault.Invalid, "archive-metadata", "the archive's list of metadata is wrong")
	ErrEmpty      = fault.Sentinel(fault.Invalid, "archive-empty", "the archive holds no config")
)

const (
	// entriesPerConfig leaves room for folders and for what macOS adds.
	entriesPerConfig = 4
	// listBytesPerConfig is generous for the names, type and description of one.
	listBytesPerConfig = 1 << 10
	// deepestWrapper bounds the folders that an export may be wrapped in.
	deepestWrapper = 16
)

// The reasons to ignore an entry on which the archive and its list disagree.
const (
	Missing  = "listed in " + string(Typed) + " but not in the archive"
	Unlisted = "not listed in " + string(Typed)
)

// Ignored is an entry that was not imported.
type Ignored struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// Contents is what an archive holds.
type Contents struct {
	Changes []config.Change
	Ignored []Ignored
}

// Read returns the configs of an archive as changes to a namespace. It takes an
// export that was unpacked and packed again, with a folder around it or
// without, and expands no more than the limits allow.
func Read(file []byte, namespace string, limits config.Limits) (Contents, error) {
	zipped, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // No entry is ever written to disk.
		return Contents{}, ErrUnreadable.Withf("the file is not a readable zip archive: %v", err)
	}
	if err := limits.CheckBatch(len(zipped.File)/entriesPerConfig, 0); err != nil {
		return Contents{}, err
	}
	r := &reader{namespace: namespace, limits: limits, files: map[string]*zip.File{}}
	for _, step := range []func() error{func() error { return r.index(zipped.File) }, r.findRoot, r.readList, r.readConfigs} {
		if err := step(); err != nil {
			return Contents{}, err
		}
	}
	if len(r.Changes) == 0 {
		return r.Contents, ErrEmpty.Withf("the archive holds no config: its entries must be named GROUP/DATAID%s", r.firstIgnored())
	}
	return r.Contents, nil
}

type reader struct {
	Contents
	namespace string
	limits    config.Limits
	files     map[string]*zip.File // By clean name.
	root      string               // "" or ends in a slash.
	list      string               // The name of the list of metadata, if any.
	typed     map[string]config.Meta
	apps      map[string]string
	size      int
}

func (r *reader) ignore(name, reason string) {
	r.Ignored = append(r.Ignored, Ignored{Name: name, Reason: reason})
}

func (r *reader) firstIgnored() string {
	if len(r.Ignored) == 0 {
		return ""
	}
	return " (" + r.Ignored[0].Name + ": " + r.Ignored[0].Reason + ")"
}

// IsLitter reports whether a file is one that macOS or Windows leaves in folders.
func IsLitter(name string) bool {
	base := strings.ToLower(path.Base(name))
	return strings.Contains("/"+name, "/__MACOSX/") || strings.HasPrefix(base, "._") ||
		slices.Contains([]string{".ds_store", "thumbs.db", "desktop.ini"}, base)
}

func (r *reader) index(files []*zip.File) error {
	for _, f := range files {
		name := strings.ReplaceAll(f.Name, `\`, "/")
		if strings.HasSuffix(name, "/") || f.Mode().IsDir() {
			continue
		}
		name = strings.TrimPrefix(path.Clean(name), "/")
		switch {
		case IsLitter(name):
			r.ignore(name, "left by the operating system")
		case !f.Mode().IsRegular():
			r.ignore(name, "not a regular file")
		case strings.HasPrefix(name, "../"):
			r.ignore(name, "lies outside the archive")
		case r.files[name] != nil:
			return ErrUnreadable.Withf("the archive has two entries named %q", name)
		default:
			r.files[name] = f
		}
	}
	return nil
}

func (r *reader) names() []string { return slices.Sorted(maps.Keys(r.files)) }

// findRoot finds the folder that holds the groups.
func (r *reader) findRoot() error {
	names := r.names()
	for _, name := range names {
		folder, base := path.Split(name)
		typed := strings.EqualFold(base, string(Typed))
		if !typed && !strings.EqualFold(base, string(Plain)) {
			continue
		}
		if r.list != "" && folder != r.root {
			return ErrMetadata.Withf("the archive holds two exports, with %q and %q: import one at a time", r.list, name)
		}
		if r.list == "" || typed {
			r.root, r.list = folder, name
		}
	}
	if r.list != "" {
		return nil
	}
	return r.unwrap(names)
}

// unwrap goes down as long as one folder holds everything, and no config directly.
func (r *reader) unwrap(names []string) error {
	for range deepestWrapper {
		folders := map[string]bool{}
		var config, deeper string
		for _, name := range names {
			below, inside := strings.CutPrefix(name, r.root)
			folder, rest, nested := strings.Cut(below, "/")
			if !inside || !nested {
				continue
			}
			folders[folder] = true
			if strings.Contains(rest, "/") {
				deeper = name
			} else {
				config = name
			}
		}
		if len(folders) != 1 || deeper == "" {
			return nil
		}
		if config != "" {
			return ErrUnreadable.Withf("cannot tell whether %q or %q is a config: pack only the folders of the groups", config, deeper)
		}
		for folder := range folders {
			r.root += folder + "/"
		}
	}
	return nil
}

// expand reads an entry. The zip package holds it to the size that it declares.
func (r *reader) expand(name string, limit int) ([]byte, error) {
	f := r.files[name]
	if f.Flags&1 != 0 {
		return nil, ErrUnreadable.Withf("%q is protected by a password: pack it without one", name)
	}
	if f.UncompressedSize64 > uint64(limit) {
		return nil, fault.Errorf(fault.TooLarge, "%q expands to %d bytes; the limit is %d", name, f.UncompressedSize64, limit)
	}
	entry, err := f.Open()
	if err != nil {
		return nil, ErrUnreadable.Withf("cannot read %q: %v", name, err)
	}
	defer entry.Close()
	content, err := io.ReadAll(entry)
	if err != nil {
		return nil, ErrUnreadable.Withf("cannot read %q: %v", name, err)
	}
	return content, nil
}

func (r *reader) readList() error {
	if r.list == "" {
		return nil
	}
	text, err := r.expand(r.list, r.limits.BatchConfigs*listBytesPerConfig)
	if err != nil {
		return err
	}
	delete(r.files, r.list)
	if strings.EqualFold(path.Base(r.list), string(Typed)) {
		return r.readTyped(text)
	}
	r.apps = map[string]string{}
	for line := range strings.FieldsFuncSeq(strings.TrimPrefix(string(text), "\ufeff"), func(c rune) bool { return c == '\r' || c == '\n' }) {
		name, app, ok := strings.Cut(line, "=")
		if !ok && strings.TrimSpace(line) != "" {
			return ErrMetadata.Withf("%s: %.80q is not a line of the form GROUP.DATAID.app=NAME in UTF-8", r.list, line)
		}
		r.apps[strings.TrimSpace(name)] = strings.TrimSpace(app)
	}
	return nil
}

func (r *reader) readTyped(text []byte) error {
	var list typedList
	if err := yaml.Unmarshal(text, &list); err != nil {
		return ErrMetadata.Withf("%s: %.300s", r.list, err)
	}
	if len(list.Metadata) == 0 {
		return ErrMetadata.Withf("%s lists no config under the key metadata", r.list)
	}
	r.typed = map[string]config.Meta{}
	for i, item := range list.Metadata {
		if item.Group == "" || item.DataID == "" || item.Type == "" {
			return ErrMetadata.Withf("%s: entry %d lacks its group, dataId or type", r.list, i+1)
		}
		name := r.root + item.Group + "/" + item.DataID
		r.typed[name] = config.Meta{Type: item.Type, App: item.App, Description: item.Description}
		if r.files[name] == nil {
			r.ignore(name, Missing)
		}
	}
	return nil
}

func (r *reader) readConfigs() error {
	for _, name := range r.names() {
		below, inside := strings.CutPrefix(name, r.root)
		group, dataID, _ := strings.Cut(below, "/")
		key := config.Key{Namespace: r.namespace, Group: group, DataID: dataID}
		meta, listed := r.typed[name]
		if !inside || strings.Count(below, "/") != 1 {
			r.ignore(name, "not named GROUP/DATAID")
		} else if err := key.Validate(); err != nil {
			r.ignore(name, err.Error())
		} else if r.typed != nil && !listed {
			r.ignore(name, Unlisted)
		} else if err := r.readConfig(name, config.Change{Key: key, Meta: meta, Keep: config.KeepAll}); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readConfig(name string, change config.Change) (err error) {
	if change.Content, err = r.expand(name, r.limits.ContentBytes); err != nil {
		return err
	}
	r.size += len(change.Content)
	if err := r.limits.CheckBatch(len(r.Changes)+1, r.size); err != nil {
		return err
	}
	if r.apps != nil {
		change.Meta.App = r.apps[plainName(change.Key)]
	}
	if dataKey, ok := strings.CutPrefix(r.files[name].Comment, dataKeyComment); ok {
		change.Meta.EncryptedDataKey = dataKey
	}
	err = r.limits.Validate(change)
	if errors.Is(err, config.ErrBlank) {
		r.ignore(name, "empty")
		return nil
	}
	r.Changes = append(r.Changes, change)
	return err
}
