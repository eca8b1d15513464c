package archive

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"io"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// The reasons why an archive is refused, besides its size.
var (
	ErrUnreadable = fault.Define(fault.Invalid, "archive-unreadable")
	ErrMetadata   = fault.Define(fault.Invalid, "archive-metadata")
	ErrEmpty      = fault.Define(fault.Invalid, "archive-empty")
)

const (
	// entriesPerConfig leaves room for folders and for what macOS adds.
	entriesPerConfig = 4
	// dataKeyComment starts the comment of an entry whose content a client
	// encrypted, in an archive without supplements.
	dataKeyComment = "encryptedDataKey="
	// deepestWrapper bounds the folders that an export may be wrapped in.
	deepestWrapper = 16
	// longestPiece bounds what is parsed of a list at once, and longestList all of a Typed one.
	longestPiece, longestList = 32 << 20, 128 << 20
)

// listBytes bounds the list: 1 KiB a config is generous for names, type and
// description, and a schema counts as content does.
func listBytes(limits config.Limits, layout Layout) int {
	longest := longestList
	if layout == Plain {
		longest = longestPiece
	}
	return min(longest, limits.BatchConfigs<<10+limits.BatchBytes/2)
}

// The codes of the reasons to ignore an entry on which the archive and its list disagree.
const (
	Missing  = "archive.missing"
	Unlisted = "archive.unlisted"
)

// Ignored is an entry, or a part of one, that was not imported.
type Ignored struct {
	Name   string          `json:"name"`
	Reason message.Message `json:"reason"`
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
	return (&reader{namespace: namespace, limits: limits}).read(bytes.NewReader(file), int64(len(file)))
}

// Inspect is Read for an archive of any size. It checks the content, and keeps none.
func Inspect(file io.ReaderAt, size int64, namespace string) (Contents, error) {
	limits := config.Limits{ContentBytes: 1 << 30, BatchBytes: math.MaxInt / 2, BatchConfigs: 1 << 20}
	return (&reader{namespace: namespace, limits: limits, inspecting: true}).read(file, size)
}

func (r *reader) read(file io.ReaderAt, size int64) (Contents, error) {
	zipped, err := zip.NewReader(file, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // No entry is ever written to disk.
		return Contents{}, ErrUnreadable.With("archive.unreadable")
	}
	if err := r.limits.CheckBatch(len(zipped.File)/entriesPerConfig, 0); err != nil {
		return Contents{}, err
	}
	r.files, r.whole = map[string]*zip.File{}, zipped.Comment == wholeMark
	for _, step := range []func() error{func() error { return r.index(zipped.File) }, r.findRoot, r.readList, r.dropSystemFiles, r.readConfigs, r.noteUnused} {
		if err := step(); err != nil {
			return Contents{}, err
		}
	}
	switch {
	case len(r.Changes) > 0:
		return r.Contents, nil
	case len(r.Ignored) > 0:
		return r.Contents, ErrEmpty.With("archive.all-ignored", r.Ignored[0].Name, r.Ignored[0].Reason)
	}
	return r.Contents, ErrEmpty.With("archive.no-entry")
}

type reader struct {
	Contents
	namespace  string
	limits     config.Limits
	files      map[string]*zip.File // By clean name.
	root       string               // "" or ends in a slash.
	listName   string               // Of the list of metadata, if any.
	list       listing
	whole      bool // The archive has the wholeMark.
	size       int
	inspecting bool
}

func (r *reader) ignore(name string, reason message.Message) {
	r.Ignored = append(r.Ignored, Ignored{Name: name, Reason: reason})
}

func (r *reader) lose(name string, reason message.Message) {
	r.Lost = append(r.Lost, Ignored{Name: name, Reason: reason})
}

// IsSystemFile reports whether a file is one that macOS or Windows leaves in folders.
func IsSystemFile(name string) bool {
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
			r.ignore(name, message.New("archive.irregular"))
		case strings.HasPrefix(name, "../"):
			r.ignore(name, message.New("archive.outside"))
		case r.files[name] != nil:
			return ErrUnreadable.With("archive.named-twice", name)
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
	names := slices.DeleteFunc(r.names(), IsSystemFile)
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

// isListed reports whether the list names a file as a config.
func (r *reader) isListed(name string) bool {
	entry, inside := strings.CutPrefix(name, r.root)
	_, typed := r.list.typed[entry]
	_, supplemented := r.list.supplements[entry]
	return inside && (typed || supplemented)
}

// dropSystemFiles sets aside the files that are no configs by their names.
func (r *reader) dropSystemFiles() error {
	for _, name := range r.names() {
		folder, _ := path.Split(name)
		switch _, isList := layoutOf(name); {
		case r.isListed(name):
		case IsSystemFile(name):
			r.ignore(name, message.New("archive.system-file"))
			delete(r.files, name)
		case isList && folder != r.root:
			return ErrMetadata.With("archive.two-exports", r.listName, name)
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
			return ErrUnreadable.With("archive.ambiguous", config, deeper)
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
		return nil, ErrUnreadable.With("archive.password", name)
	}
	if f.UncompressedSize64 > uint64(limit) {
		return nil, fault.New(fault.TooLarge, "archive.too-large", name, f.UncompressedSize64, limit)
	}
	entry, err := f.Open()
	if err != nil {
		return nil, ErrUnreadable.With("archive.entry-unreadable", name)
	}
	defer entry.Close()
	content := make([]byte, f.UncompressedSize64)
	_, err = io.ReadFull(entry, content)
	if err == nil {
		_, err = io.Copy(io.Discard, entry) // The checksum is checked at the end.
	}
	if err != nil {
		return nil, ErrUnreadable.With("archive.entry-unreadable", name)
	}
	return content, nil
}

func (r *reader) readList() error {
	layout, found := layoutOf(r.listName)
	if !found {
		return nil
	}
	text, err := r.expand(r.listName, listBytes(r.limits, layout))
	if err != nil {
		return err
	}
	delete(r.files, r.listName)
	if r.list, err = parseList(text, layout, r.limits.BatchConfigs); err != nil {
		return ErrMetadata.With("archive.bad-list", r.listName, fault.From(err))
	}
	for _, entry := range slices.Sorted(maps.Keys(r.list.typed)) {
		if r.files[r.root+entry] == nil {
			r.ignore(r.root+entry, message.New(Missing, Typed))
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
		r.lose(name, message.New("archive.line-unused", Plain))
	}
	for _, entry := range slices.Sorted(maps.Keys(r.list.supplements)) {
		if s := r.list.supplements[entry]; s.Omitted != "" {
			r.lose(entry, s.omission())
		} else if r.files[r.root+entry] == nil {
			r.lose(entry, message.New("archive.attributes-unused"))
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
			r.ignore(name, message.New("archive.misnamed"))
		} else if err := key.Validate(); err != nil {
			r.ignore(name, fault.From(err).Worded())
		} else if !listed {
			r.ignore(name, message.New(Unlisted, Typed))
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
		r.lose(name, message.New("archive.type-unknown", kind))
	}
	if r.whole {
		change.Meta.Type, change.Keep = cmp.Or(change.Meta.Type, config.TypeOf(change.Key.DataID)), ""
	}
	if dataKey, ok := strings.CutPrefix(r.files[name].Comment, dataKeyComment); ok {
		change.Meta.EncryptedDataKey = dataKey
	}
	err = r.limits.Validate(change)
	if errors.Is(err, config.ErrBlank) {
		r.ignore(name, message.New("archive.blank"))
		return nil
	}
	if r.inspecting {
		change.Content = nil
	}
	r.Changes = append(r.Changes, change)
	return err
}
