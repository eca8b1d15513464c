// Package journal keeps a node's copy of the ephemeral tables on disk, so that
// a restart begins with the instances it ended with.
package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/rollcall-registry/rollcall/internal/distro"
	"github.com/rollcall-registry/rollcall/internal/durable"
	"github.com/rollcall-registry/rollcall/internal/roll"
)

// format is the version of the file: a header under headerKey in the meta
// bucket, and a bucket of JSON records per table.
const format = 1

const (
	metaBucket = "meta"
	headerKey  = "header"
)

// keptValues is the largest buffer that is kept for the next save.
const keptValues = 8 << 20

type header struct {
	Format int `json:"format"`
	// News has the state of each table, without its records.
	News roll.News `json:"news"`
}

// File is a journal in one bbolt file. Only one goroutine may use it at a time.
type File struct {
	db      *bbolt.DB
	cursors []distro.Cursor
	// values holds those of a transaction, which bbolt does not copy.
	values bytes.Buffer
}

// Open opens or creates the journal at path.
func Open(path string) (*File, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrInvalid) || errors.Is(err, bolterrors.ErrChecksum) {
		return nil, damaged(path, err)
	} else if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return &File{db: db}, nil
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged (%w): delete that one file and start again; it holds only ephemeral instances, which their clients register anew", path, cause)
}

// Close closes the file.
func (f *File) Close() error { return f.db.Close() }

// Load returns every table whole, and whether anything was ever saved.
func (f *File) Load() (saved roll.News, found bool, err error) {
	err = f.db.View(func(tx *bbolt.Tx) error {
		meta := tx.Bucket([]byte(metaBucket))
		if meta == nil {
			return nil
		}
		var h header
		// A newer header may not decode whole, but its version does.
		err := json.Unmarshal(meta.Get([]byte(headerKey)), &h)
		if h.Format > format {
			return fmt.Errorf("%s has format %d, and this Rollcall reads up to %d: run a newer Rollcall", f.db.Path(), h.Format, format)
		}
		for i := 0; err == nil && i < len(h.News.Updates); i++ {
			err = loadTable(tx, &h.News.Updates[i])
		}
		if err != nil {
			return damaged(f.db.Path(), err)
		}
		saved, found = h.News, true
		return nil
	})
	return saved, found, err
}

func loadTable(tx *bbolt.Tx, table *distro.Update[roll.Record]) error {
	table.From = 0
	return tx.Bucket(bucketOf(table.Origin)).ForEach(func(_, value []byte) error {
		var record distro.Record[roll.Record]
		err := durable.Unmarshal(value, &record)
		table.Records = append(table.Records, record)
		return err
	})
}

// Cursors says how far each table was saved in this run.
func (f *File) Cursors() []distro.Cursor { return f.cursors }

// Save stores the answer to Cursors in one transaction. Tables that it does not
// mention are dropped.
func (f *File) Save(news roll.News) error {
	h := header{Format: format, News: news}
	h.News.Updates = slices.Clone(news.Updates)
	keep := map[string]bool{metaBucket: true}
	var cursors []distro.Cursor
	err := f.db.Update(func(tx *bbolt.Tx) error {
		for i, update := range news.Updates {
			if err := f.saveTable(tx, update); err != nil {
				return err
			}
			h.News.Updates[i].Records = nil
			keep[string(bucketOf(update.Origin))] = true
			cursors = append(cursors, distro.Cursor{Origin: update.Origin, Seq: update.Seq})
		}
		if err := dropBuckets(tx, keep); err != nil {
			return err
		}
		meta, err := tx.CreateBucketIfNotExists([]byte(metaBucket))
		if err != nil {
			return err
		}
		return f.put(meta, headerKey, h)
	})
	if f.values.Reset(); f.values.Cap() > keptValues {
		f.values = bytes.Buffer{}
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", f.db.Path(), err)
	}
	f.cursors = cursors
	return nil
}

func (f *File) saveTable(tx *bbolt.Tx, update distro.Update[roll.Record]) error {
	name := bucketOf(update.Origin)
	if update.From == 0 && tx.Bucket(name) != nil {
		if err := tx.DeleteBucket(name); err != nil {
			return err
		}
	}
	bucket, err := tx.CreateBucketIfNotExists(name)
	if err != nil {
		return err
	}
	bucket.FillPercent = 0.9 // New keys come nearly in order, so room left in a page would stay empty.
	// bbolt takes quadratic time to fill one transaction out of order.
	slices.SortFunc(update.Records, func(a, b distro.Record[roll.Record]) int { return strings.Compare(a.Key, b.Key) })
	for i := 0; err == nil && i < len(update.Records); i++ {
		if record := update.Records[i]; record.Value == nil {
			err = bucket.Delete([]byte(record.Key))
		} else {
			err = f.put(bucket, record.Key, &update.Records[i])
		}
	}
	return err
}

func dropBuckets(tx *bbolt.Tx, keep map[string]bool) error {
	var drop []string
	err := tx.ForEach(func(name []byte, _ *bbolt.Bucket) error {
		if !keep[string(name)] {
			drop = append(drop, string(name))
		}
		return nil
	})
	for i := 0; err == nil && i < len(drop); i++ {
		err = tx.DeleteBucket([]byte(drop[i]))
	}
	return err
}

func (f *File) put(bucket *bbolt.Bucket, key string, value any) error {
	start := f.values.Len()
	if err := jsonv2.MarshalWrite(&f.values, value, jsonv1.DefaultOptionsV1()); err != nil {
		return err
	}
	return bucket.Put([]byte(key), f.values.Bytes()[start:])
}

func bucketOf(origin distro.Origin) []byte {
	return fmt.Appendf(nil, "table/%s/%d", origin.Node, origin.Boot)
}
