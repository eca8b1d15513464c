package raftstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

// Sealing is each node's own affair: it happens on the way to the disk, and entries travel between
// nodes as they always do. Each of the two files holds its own seal.Cipher, so either can be lost,
// repaired or sent to a peer without the other. Checksums cover the sealed bytes. They can be
// verified without a key, and tell nothing of what was sealed.

// keyIDFile names the data key for commands that run beside the node. The node never reads it.
const keyIDFile = "key-id"

// KeyID names the data key with which a directory was last opened, if any.
func KeyID(dir string) (string, error) {
	id, err := os.ReadFile(filepath.Join(dir, keyIDFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(id)), err
}

// unwrap takes a cipher that has passed its checksum.
func unwrap(keys seal.Keys, wrapped []byte) (*seal.Cipher, error) {
	c, err := keys.Unwrap(wrapped)
	if err != nil && !errors.Is(err, seal.ErrKey) {
		return nil, boltfile.Damagef("its key cannot be unwrapped")
	}
	return c, err
}

// sealFiles brings both files under the data key. It comes once both have been opened, so a wrong key
// changes nothing. Each file changes in one atomic step, and after a crash the next start does what is left.
func (d *dataDir) sealFiles() error {
	if d.state.sound() && d.state.cipher.KeyID() != d.keys.ID() {
		if err := d.oweWipe(); err != nil {
			return err
		}
		if err := d.sealState(d.state); err != nil {
			return fmt.Errorf("seal %s: %w", stateFile, err)
		}
	}
	if err := d.sealLog(); err != nil {
		return err
	}
	if w, err := d.log.wiped(); err != nil {
		return err
	} else if w.Owed && d.Damage() == nil { // keepWiped does the rest, once the node has its data.
		if err := d.wipeFreePages(); err != nil {
			return err
		}
	}
	return d.noteKeyID()
}

func (d *dataDir) noteKeyID() error {
	if noted, _ := KeyID(d.path); noted == d.keys.ID() {
		return nil
	}
	return d.disk.withBallast(func() error { return os.WriteFile(d.file(keyIDFile), fmt.Appendln(nil, d.keys.ID()), 0o600) })
}

// sealState brings a state that has just been opened under the data key.
func (d *dataDir) sealState(s *state) (err error) {
	switch {
	case s.cipher.KeyID() == d.keys.ID():
		return nil
	case s.cipher != nil:
		if s.cipher, err = d.keys.Rewrap(s.cipher); err != nil {
			return err
		}
		if err := s.db.Update(func(tx *bbolt.Tx) error { return writeHeader(tx, newHeader(s.position(), s.stored, s.cipher)) }); err != nil {
			return err
		}
		return s.db.Wipe(s.audit().strict) // A free page has the cipher as the old key wraps it.
	case s.position().Index == 0:
		s.cipher, err = d.keys.NewCipher()
		return err
	}
	file, err := d.newTransfer()
	if err != nil {
		return err
	}
	defer file.remove()
	if err := errors.Join(file.File.Close(), d.writeSealed(s, file.Name())); err != nil {
		return err
	}
	sealed, _, err := openState(file.Name(), d.keys) // As the next start will.
	if err := errors.Join(err, sealed.close()); err != nil {
		return err
	}
	if sealed.position() != s.position() {
		return errors.New("the sealed copy differs from the original")
	}
	return s.replace(sealed, func() {})
}

// writeSealed fills the empty file at path with the records of a state.
func (d *dataDir) writeSealed(from *state, path string) (err error) {
	records, err := from.copy(new(damageState))
	if err != nil {
		return err
	}
	defer records.Close()
	if err := d.disk.roomFor(uint64(records.pin.Size()), "disk.a-copy"); err != nil {
		return err
	}
	to, _, err := openState(path, d.keys)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, to.close()) }()
	if to.cipher, err = d.keys.NewCipher(); err != nil {
		return err
	}
	return to.fill(from.position(), records.Each)
}

// sealLog brings a log that has just been opened under the data key.
func (d *dataDir) sealLog() error {
	if d.log.cipher.KeyID() == d.keys.ID() {
		return nil
	}
	if err := d.oweWipe(); err != nil {
		return err
	}
	if err := d.log.seal(d.keys); err != nil {
		return fmt.Errorf("seal %s: %w", logFile, err)
	}
	return nil
}

// seal leaves the cipher to the first entry if there has been none, so that a node
// which was kept from joining for its key can start again with another.
func (l *raftLog) seal(keys seal.Keys) (err error) {
	wasClear := l.cipher == nil
	if wasClear {
		l.cipher, err = keys.NewCipher()
	} else {
		l.cipher, err = keys.Rewrap(l.cipher)
	}
	if err != nil {
		return err
	}
	if end, err := l.end(); err != nil || end == 0 && wasClear {
		return err
	}
	return l.change(func(entries *bbolt.Bucket, b bounds) (bounds, error) {
		for index := b.first; wasClear && b.has(index); index++ {
			var e raft.Log
			if err := getEntry(entries.Tx(), nil, index, &e); err != nil {
				return b, err
			}
			if err := entries.Put(encodeNumber(index), encodeEntry(sealEntry(l.cipher, &e))); err != nil {
				return b, err
			}
		}
		return b, nil
	})
}

// sealedCommand is the type under which a command is stored once its data and extensions are sealed.
// Raft's own entries name only nodes, and stay readable for a repair.
const sealedCommand raft.LogType = 0x80

func sealEntry(c *seal.Cipher, e *raft.Log) *raft.Log {
	if c == nil || e.Type != raft.LogCommand {
		return e
	}
	place := encodeNumber(e.Index)
	sealed := &raft.Log{Index: e.Index, Term: e.Term, Type: sealedCommand, Data: c.Seal(e.Data, place)}
	if len(e.Extensions) > 0 {
		sealed.Extensions = c.Seal(e.Extensions, place)
	}
	return sealed
}

// openEntry undoes sealEntry. The result shares no bytes with e.
func openEntry(c *seal.Cipher, e raft.Log) (_ *raft.Log, err error) {
	if e.Type != sealedCommand {
		return cloneEntry(e), nil
	}
	place := encodeNumber(e.Index)
	e.Type = raft.LogCommand
	if e.Data, err = c.Open(e.Data, place); err == nil && len(e.Extensions) > 0 {
		e.Extensions, err = c.Open(e.Extensions, place)
	}
	if err != nil || c == nil {
		return nil, boltfile.Damagef("entry %d cannot be unsealed", e.Index)
	}
	return &e, nil
}

// recordPlace ties a sealed value to its key.
func recordPlace(bucket, key string) []byte { return []byte(bucket + "\x00" + key) }

func openRecord(c *seal.Cipher, bucket, key string, stored []byte) ([]byte, error) {
	if c == nil {
		return stored, nil
	}
	value, err := c.Open(stored, recordPlace(bucket, key))
	if err != nil {
		return nil, boltfile.Damagef("a record of %.40q cannot be unsealed", bucket)
	}
	return value, nil
}

// checkKeyOf fails if the state file at path is sealed with a key that was not given.
func checkKeyOf(path string, keys seal.Keys) error {
	found := newAudit()
	_ = boltfile.Inspect(path, found.read) // Damage is for whoever opens it.
	if err := keys.Check(seal.KeyOf(found.Cipher)); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
