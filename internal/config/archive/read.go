package archive

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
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
	// dataKeyComment starts the comment of an entry whose content a client
	// encrypted, in an archive without supplements.
	dataKeyComment = "encryptedDataKey="
	// deepestWrapper bounds the folders that an export may be wrapped in.
	deepestWrapper = 16
)

// listBytes bounds the list: 1 KiB a config is generous for names, type and
// description, and a schema counts as content does.
func listBytes(limits config.Limits) int { return limits.BatchConfigs<<10 + limits.BatchBytes/2 }

// The reasons to ignore an entry on which the archive and its list disagree.
const (
	Missing  = "listed in " + string(Typed) + " but not in the archive"
	Unlisted = "not listed in " + string(Typed)
)

// Ignored is an entry, or a part of one, that was not imported.
type Ignored struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// Contents is what an archive holds.
type Contents struct {
	Changes []config.Change
	Ignored []Ignored
	// Lost are what an imported config lacks, and what the export left out.
	Lost []Ignored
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
	r := &reader{namespace: namespace, limits: limits, files: map[string]*zip.File{}, whole: zipped.Comment == wholeMark}
	for _, step := range []func() error{func() error { return r.index(zipped.File) }, r.findRoot, r.readList, r.dropLitter, r.readConfigs, r.noteUnused} {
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
	listName  string               // Of the list of metadata, if any.
	list      listing
	whole     bool // The archive has the wholeMark.
	size      int
}

func (r *reader) ignore(name, reason string) {
	r.Ignored = append(r.Ignored, Ignored{Name: name, Reason: reason})
}

func (r *reader) lose(name, reason string) {
	r.Lost = append(r.Lost, Ignored{Name: name, Reason: reason})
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

// layoutOf reports whether a file has the name of a list, and of which.
func layoutOf(name string) (Layout, bool) {
	layout := Layout(strings.ToLower(path.Base(name)))
	return layout, layout == Typed || layout == Plain
}

// findRoot finds the folder that holds the groups.
func (r *reader) findRoot() error {
	names := slices.DeleteFunc(r.names(), IsLitter)
	lists := slices.DeleteFunc(slices.Clone(names), func(name string) bool { _, is := layoutOf(name); return !is })
	if len(lists) == 0 {
		return r.unwrap(names)
	}
	r.listName = slices.MinFunc(lists, func(a, b string) int {
		first, _ := layoutOf(a)
		second, _ := layoutOf(b)
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), cmp.Compare(second, first)) // Typed before Plain.
	})
	r.root, _ = path.Split(r.listName)
	return nil
}

// claimed reports whether the list names a file as a config.
func (r *reader) claimed(name string) bool {
	entry, inside := strings.CutPrefix(name, r.root)
	_, typed := r.list.typed[entry]
	_, supplemented := r.list.supplements[entry]
	return inside && (typed || supplemented)
}

// dropLitter sets aside the files that are no configs by their names.
func (r *reader) dropLitter() error {
	for _, name := range r.names() {
		folder, _ := path.Split(name)
		switch _, isList := layoutOf(name); {
		case r.claimed(name):
		case IsLitter(name):
			r.ignore(name, "left by the operating system")
			delete(r.files, name)
		case isList && folder != r.root:
			return ErrMetadata.Withf("the archive holds two exports, with %q and %q: import one at a time", r.listName, name)
		}
	}
	return nil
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
	layout, found := layoutOf(r.listName)
	if !found {
		return nil
	}
	text, err := r.expand(r.listName, listBytes(r.limits))
	if err != nil {
		return err
	}
	delete(r.files, r.listName)
	if r.list, err = parseList(text, layout); err != nil {
		return ErrMetadata.Withf("%s: %.300s", r.listName, err)
	}
	for _, entry := range slices.Sorted(maps.Keys(r.list.typed)) {
		if r.files[r.root+entry] == nil {
			r.ignore(r.root+entry, Missing)
		}
	}
	return nil
}

// noteUnused names what the list says that went into no config.
func (r *reader) noteUnused() error {
	for _, c := range r.Changes {
		delete(r.list.apps, plainName(c.Key))
	}
	for _, name := range slices.Sorted(maps.Keys(r.list.apps)) {
		r.lose(name, "this line of "+string(Plain)+" matches no config")
	}
	for _, entry := range slices.Sorted(maps.Keys(r.list.supplements)) {
		if s := r.list.supplements[entry]; s.Omitted != "" {
			r.lose(entry, s.Omitted)
		} else if r.files[r.root+entry] == nil {
			r.lose(entry, "the archive has further attributes under this name, but no such config")
		}
	}
	return nil
}

func (r *reader) readConfigs() error {
	for _, name := range r.names() {
		below, inside := strings.CutPrefix(name, r.root)
		group, dataID, _ := strings.Cut(below, "/")
		key := config.Key{Namespace: r.namespace, Group: group, DataID: dataID}
		meta, listed := r.list.meta(key)
		if !inside || strings.Count(below, "/") != 1 {
			r.ignore(name, "not named GROUP/DATAID")
		} else if err := key.Validate(); err != nil {
			r.ignore(name, err.Error())
		} else if !listed {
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
	if kind := change.Meta.Type; kind != "" && !strings.EqualFold(kind, config.KnownType(kind)) {
		r.lose(name, fmt.Sprintf("its type %.64q is unknown, and becomes text", kind))
	}
	if r.whole {
		change.Meta.Type, change.Keep = cmp.Or(change.Meta.Type, config.TypeOf(change.Key.DataID)), ""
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
