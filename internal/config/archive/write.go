// Package archive reads and writes the zip files in which Nacos exports
// configs: one entry GROUP/DATAID for each, and a list of their metadata.
package archive

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// wholeMark is the comment of an archive that has every attribute of its configs,
// so that one which it lacks is empty.
const wholeMark = "rollcall-export/1"

// canName reports whether a file can be named after a config.
func canName(key config.Key) bool {
	dots := []string{".", ".."}
	return !slices.Contains(dots, key.Group) && !slices.Contains(dots, key.DataID)
}

// listedAtOnce is how many configs go into the Typed list in one piece: YAML's nodes take many times the room of their text.
const listedAtOnce = 1000

// A Writer packs configs that belong to one namespace, and keeps the content of none.
type Writer struct {
	zip    *zip.Writer
	layout Layout
	list   []byte
	// held and omitted are not in the list yet.
	held    []config.Document
	omitted map[string]supplement
}

// NewWriter returns a Writer whose archive is whole once it has been closed.
func NewWriter(out io.Writer, layout Layout) *Writer {
	return &Writer{zip: zip.NewWriter(out), layout: layout, omitted: map[string]supplement{}}
}

// Add packs the main version of a config, unless that is empty. An archive has no
// place for gray versions, and only notes their names.
func (w *Writer) Add(c *config.Config, main config.Document) error {
	name, content := entryName(c.Key), main.Content
	if unnamed := content != "" && !canName(c.Key); unnamed || len(c.Grays) > 0 {
		w.omitted[name] = supplement{Grays: c.GrayNames(), Unnamed: unnamed}
	}
	if content == "" || !canName(c.Key) {
		return nil
	}
	main.Content = ""
	w.held = append(w.held, main)
	err := add(w.zip, &zip.FileHeader{Name: name, Modified: main.Time}, []byte(content))
	if err == nil && w.layout == Typed && len(w.held) == listedAtOnce {
		err = w.extendList()
	}
	return err
}

// OmitSecret notes that a secret config is left out, so that the archive does not pass for whole.
func (w *Writer) OmitSecret(key config.Key) { w.omitted[entryName(key)] = supplement{Withheld: true} }

func (w *Writer) extendList() error {
	text, err := writeList(w.held, w.layout)
	if err == nil && len(w.held)+len(w.list) > 0 {
		text, err = withSupplements(text, w.layout, w.held, w.omitted)
	}
	if len(w.list) > 0 {
		_, text, _ = bytes.Cut(text, []byte("\n")) // The list has its key already.
	}
	w.list, w.held = append(w.list, text...), w.held[:0]
	clear(w.omitted)
	return err
}

// Close adds the list and ends the archive.
func (w *Writer) Close() error {
	err := w.extendList()
	if err == nil && len(w.list) > 0 {
		err = add(w.zip, &zip.FileHeader{Name: string(w.layout), Modified: time.Now()}, w.list)
	}
	if err != nil {
		return err
	}
	return errors.Join(w.zip.SetComment(wholeMark), w.zip.Close())
}

// CheckReadable refuses configs whose archive an import would refuse for its size.
func CheckReadable(configs []*config.Config, limits config.Limits) error {
	const perItem = 100 // The list's own words.
	size, listed := 0, 0
	for c := range timeslice.Values(configs, 1) {
		v := c.Main
		if v.Size > limits.ContentBytes {
			return fault.New(fault.TooLarge, "config.too-large", v.DataID, v.Size, limits.ContentBytes)
		}
		size += v.Size + config.Step{Meta: v.Meta}.Size()
		attributes, _ := json.Marshal(v.Meta) // Nothing in it can fail to encode.
		listed += perItem + (2*len(entryName(c.Key))+len(attributes))*4/3
	}
	if listed > listBytes(limits, Typed) {
		return fault.New(fault.TooLarge, "archive.list-too-large", listBytes(limits, Typed))
	}
	return limits.CheckBatch(len(configs), size)
}

// withSupplements reads a list back, and adds whatever it does not give.
func withSupplements(text []byte, layout Layout, docs []config.Document, omitted map[string]supplement) ([]byte, error) {
	l, err := parseList(text, layout, len(docs))
	if err != nil && len(docs) > 0 {
		return nil, err
	}
	needed := map[string]supplement{}
	for _, doc := range docs {
		listed, _ := l.meta(doc.Key)
		s, name := supplementFor(doc, listed), entryName(doc.Key)
		// A name in the list shows that its entry is a config, whatever it looks like.
		if _, likeAList := layoutOf(name); !reflect.ValueOf(s).IsZero() || likeAList || IsSystemFile(name) {
			needed[name] = s
		}
	}
	for name, what := range omitted {
		s := needed[name]
		s.Grays, s.Unnamed, s.Withheld, s.Omitted = what.Grays, what.Unnamed, what.Withheld, what.omission().Text
		needed[name] = s
	}
	for _, name := range slices.Sorted(maps.Keys(needed)) {
		s := needed[name]
		s.Entry = name
		text = append(text, s.line(layout)...)
	}
	return text, nil
}

func add(w *zip.Writer, header *zip.FileHeader, content []byte) error {
	header.Method = zip.Deflate // Java's ZipInputStream cannot read a streamed entry that is only stored.
	entry, err := w.CreateHeader(header)
	if err == nil {
		_, err = entry.Write(content)
	}
	return err
}
