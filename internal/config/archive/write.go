// Package archive reads and writes the zip files in which Nacos exports
// configs: one entry GROUP/DATAID for each, and a list of their metadata.
package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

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

// Write returns an archive of configs that belong to one namespace. It has no
// place for a gray version among docs, and only notes its name.
func Write(docs []config.Document, layout Layout) ([]byte, error) {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	var held []config.Document
	omitted := map[string]supplement{}
	for _, doc := range docs {
		switch name := entryName(doc.Key); {
		case doc.Gray != "":
			omitted[name] = supplement{Grays: append(omitted[name].Grays, doc.Gray), Unnamed: omitted[name].Unnamed}
		case !canName(doc.Key):
			omitted[name] = supplement{Grays: omitted[name].Grays, Unnamed: true}
		default:
			held = append(held, doc)
			if err := add(w, &zip.FileHeader{Name: name, Modified: doc.Time}, []byte(doc.Content)); err != nil {
				return nil, err
			}
		}
	}
	text, err := writeList(held, layout)
	if err == nil && len(held) > 0 {
		text, err = withSupplements(text, layout, held, omitted)
	}
	if err == nil && len(text) > 0 {
		err = add(w, &zip.FileHeader{Name: string(layout), Modified: time.Now()}, text)
	}
	if err != nil {
		return nil, err
	}
	err = errors.Join(w.SetComment(wholeMark), w.Close())
	return file.Bytes(), err
}

// withSupplements reads a list back, and adds whatever it does not give.
func withSupplements(text []byte, layout Layout, docs []config.Document, omitted map[string]supplement) ([]byte, error) {
	l, err := parseList(text, layout)
	if err != nil {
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
		s.Grays, s.Unnamed, s.Omitted = what.Grays, what.Unnamed, what.omission().Text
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
