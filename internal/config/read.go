package config

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/aesplugin"
	"github.com/rollcall-registry/rollcall/internal/base/memo"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// Served is a document that the applications which ask for it share. It never changes.
type Served struct {
	Document
	// Memo is where protocols keep their encodings.
	Memo memo.Table
}

type servedKey struct{ version uint64 }

// Serve returns the version that is meant for an application, or ErrNotFound beside an
// empty document. With onlyTag, the main version does not stand in for that of the reader's tag.
func (s *Store) Serve(ctx context.Context, key Key, reader Reader, onlyTag bool) (*Served, error) {
	s.metrics.reads.Inc()
	inTouch := s.Sync(ctx)
	pick := func(c *Config) *Version {
		v := c.Serve(reader)
		if v != nil && onlyTag && reader.Tag != "" && (v.Gray == "" || v.Gray == Staged) {
			return nil
		}
		return v
	}
	if c := s.installed(key); c != nil {
		if v := pick(c.Config); v != nil { // Applications ask for the same few versions again and again.
			shared := memo.Get(&c.memo, servedKey{v.ID}, func() *Served {
				doc, _ := s.Read(key, pick) // After a failure the ID differs, and the read below reports it.
				return &Served{Document: doc}
			})
			if shared.ID == v.ID && shared.Content != "" {
				return shared, nil
			}
		}
	}
	doc, err := s.Read(key, pick)
	return &Served{Document: doc}, unlessOutOfTouch(inTouch, err)
}

// Entry is one version of a config, as operators see it.
type Entry struct {
	Document
	// Config has the time of creation, the creator and the gray versions.
	Config *Config
}

// Show returns the named gray version, or for "" the main one, or ErrNotFound.
func (s *Store) Show(ctx context.Context, key Key, gray string) (entry Entry, err error) {
	inTouch := s.Sync(ctx)
	entry.Document, err = s.Read(key, func(c *Config) *Version {
		entry.Config = c
		return c.Current(gray)
	})
	return entry, unlessOutOfTouch(inTouch, err)
}

// unlessOutOfTouch keeps a node that is out of touch from saying "absent", on
// which SDKs wipe their snapshots. It serves what it has.
func unlessOutOfTouch(inTouch bool, err error) error {
	if !inTouch && errors.Is(err, ErrNotFound) {
		return ErrOutOfTouch
	}
	return err
}

// Read returns the version that pick chooses, or ErrNotFound if it chooses
// none. pick may be given nil.
func (s *Store) Read(key Key, pick func(*Config) *Version) (Document, error) {
	v := pick(s.Lookup(key))
	if v == nil {
		return Document{}, notFound(key)
	}
	return view(s, func(r durable.Reader) (Document, error) {
		if doc := document(r, *v); doc.Content != "" {
			return doc, nil
		}
		// A burst of writes or a snapshot has taken that version off the disk.
		h, _, err := heads.Get(r, key.path())
		stored := pick(&h.Config)
		if err != nil || stored == nil {
			return Document{}, cmp.Or(err, notFound(key))
		}
		return document(r, *stored), nil
	})
}

// Main picks the main version, for Read.
func Main(c *Config) *Version { return c.Current("") }

func document(r durable.Reader, v Version) Document {
	return decrypted(v, r.Get(contents, ordinal(v.ID)))
}

func notFound(key Key) error { return ErrNotFound.With("config.missing", key) }

// readWork is about what it takes to read a config, in the units of timeslice.
const readWork = 16

// Entries reads the main versions of configs, as many as one batch may hold,
// leaving out those that were deleted or became secret meanwhile.
func (s *Store) Entries(configs []*Config) (entries []Entry, err error) {
	size := 0
	for c := range timeslice.Values(configs, readWork) {
		doc, err := s.Read(c.Key, Main)
		if errors.Is(err, ErrNotFound) || doc.Secret && !c.Secret() {
			continue
		}
		entries, size = append(entries, Entry{Document: doc, Config: c}), size+doc.Size
		if err == nil && len(entries) > 1 {
			err = s.limits.CheckBatch(len(entries), size)
		}
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// scanChunk is how many configs one transaction reads: a long one would hold up
// a write that has to grow the file.
const scanChunk = 256

// Scan is a cheaper Entries for searching. The content is valid only during the
// visit, and is empty for a version that has left the history meanwhile.
func (s *Store) Scan(ctx context.Context, configs []*Config, visit func(c *Config, content []byte)) error {
	var pacer timeslice.Pacer
	for chunk := range slices.Chunk(configs, scanChunk) {
		pacer.Spend(len(chunk))
		err := s.log.View(func(r durable.Reader) error {
			for _, c := range chunk {
				if c.Main != nil {
					text, _ := aesplugin.Decrypt(c.DataID, c.Main.EncryptedDataKey, r.Get(contents, ordinal(c.Main.ID)))
					visit(c, text)
				}
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// view returns what read makes of this node's state.
func view[T any](s *Store, read func(durable.Reader) (T, error)) (result T, err error) {
	err = s.log.View(func(r durable.Reader) error {
		result, err = read(r)
		return err
	})
	return result, err
}

// list returns the stored values whose keys start with prefix.
func list[V any](s *Store, bucket durable.Bucket[V], prefix string) ([]V, error) {
	return view(s, func(r durable.Reader) ([]V, error) { return bucket.List(r, prefix) })
}
