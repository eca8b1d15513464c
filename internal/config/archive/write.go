// Package archive reads and writes the zip files in which Nacos exports
// configs: one entry GROUP/DATAID for each, and a list of their metadata.
package archive

import (
	"archive/zip"
	"bytes"
	"fmt"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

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

// dataKeyComment starts the comment of an entry whose content a client
// encrypted. Nacos refuses a list with a field it does not know, but skips comments.
const dataKeyComment = "encryptedDataKey="

type typedList struct {
	Metadata []typedItem `yaml:"metadata"`
}

type typedItem struct {
	App         string `yaml:"appName"`
	DataID      string `yaml:"dataId"`
	Description string `yaml:"desc,omitempty"`
	Group       string `yaml:"group"`
	Type        string `yaml:"type"`
}

// plainName is how the Plain list names a config's application.
func plainName(key config.Key) string {
	id := key.DataID
	if dot := strings.LastIndexByte(id, '.'); dot >= 0 {
		id = id[:dot] + "~" + id[dot+1:]
	}
	return key.Group + "." + id + ".app"
}

// Write returns an archive of configs that belong to one namespace.
func Write(docs []config.Document, layout Layout) ([]byte, error) {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for _, doc := range docs {
		header := &zip.FileHeader{Name: doc.Group + "/" + doc.DataID, Modified: doc.Time}
		if doc.EncryptedDataKey != "" {
			header.Comment = dataKeyComment + doc.EncryptedDataKey
		}
		if err := add(w, header, []byte(doc.Content)); err != nil {
			return nil, err
		}
	}
	list, err := metadata(docs, layout)
	if err == nil && len(list) > 0 {
		err = add(w, &zip.FileHeader{Name: string(layout), Modified: time.Now()}, list)
	}
	if err != nil {
		return nil, err
	}
	err = w.Close()
	return file.Bytes(), err
}

func add(w *zip.Writer, header *zip.FileHeader, content []byte) error {
	header.Method = zip.Deflate // Java's ZipInputStream cannot read a streamed entry that is only stored.
	entry, err := w.CreateHeader(header)
	if err == nil {
		_, err = entry.Write(content)
	}
	return err
}

func metadata(docs []config.Document, layout Layout) (list []byte, err error) {
	if layout == Plain {
		for _, doc := range docs {
			// The format has no escapes, so these would start another entry.
			if doc.App != "" && !strings.ContainsAny(doc.App, "=|\r\n") {
				list = fmt.Appendf(list, "%s=%s\r\n", plainName(doc.Key), doc.App)
			}
		}
		return list, nil
	}
	var typed typedList
	for _, doc := range docs {
		typed.Metadata = append(typed.Metadata, typedItem{
			App: doc.App, DataID: doc.DataID, Description: doc.Description, Group: doc.Group, Type: doc.Type,
		})
	}
	return yaml.Marshal(typed)
}
