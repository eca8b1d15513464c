package store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"go.etcd.io/bbolt"
)

// A Record is one key of the state.
type Record struct {
	Bucket, Key string
	Value       []byte
}

// A Copy is the state at one position, in a file of its own, so that reading it
// holds up no write.
type Copy struct {
	Position
	file *transfer
	db   *bbolt.DB
}

// Copy copies the state as it is now. The caller closes the result.
func (s *Store) Copy() (*Copy, error) {
	if err := s.disk.roomFor(uint64(s.fileSize(stateFile)), "a copy of the data"); err != nil {
		return nil, err
	}
	file, err := s.newTransfer()
	if err != nil {
		return nil, err
	}
	c := &Copy{file: file}
	if _, err = s.state.copyTo(file); err == nil {
		c.db, c.Position, err = openStateFile(file.Name())
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return c, nil
}

// Each visits the records in order. A value is valid only during its visit.
func (c *Copy) Each(visit func(Record) error) error {
	return c.db.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(name []byte, b *bbolt.Bucket) error {
			bucket, isData := strings.CutPrefix(string(name), dataPrefix)
			if !isData {
				return nil
			}
			return b.ForEach(func(key, value []byte) error {
				return visit(Record{Bucket: bucket, Key: string(key[len(dataPrefix):]), Value: value})
			})
		})
	})
}

// Close deletes the copy.
func (c *Copy) Close() error { return errors.Join(c.db.Close(), c.file.Close()) }

// fileSize is zero for a file that cannot be looked at.
func (d *dataDir) fileSize(name string) int64 {
	info, err := os.Stat(filepath.Join(d.path, name))
	if err != nil {
		return 0
	}
	return info.Size()
}
