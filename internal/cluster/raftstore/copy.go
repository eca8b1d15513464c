package raftstore

import (
	"bytes"
	"errors"
	"io"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

// A Record is one key of the state.
type Record struct {
	Bucket, Key string
	Value       []byte
}

// A Copy is the state at one position. It is read from the pages of the state file,
// which later writes leave alone, so it takes no room and holds up no write. It has
// been checked whole, and gives out only bytes that are still those that were checked.
type Copy struct {
	Index, Term uint64
	cipher      *seal.Cipher
	pin         *boltfile.Pin
	damageState *damageState
}

// Copy returns the state as it is now. The caller closes the result.
func (s *Store) Copy() (*Copy, error) {
	if err := s.Damage(); err != nil {
		return nil, err
	}
	if err := s.checked(s.disk.withBallast(s.state.save)); err != nil {
		return nil, err
	}
	return s.state.copy(&s.damageState)
}

// copy lacks the unsaved writes.
func (s *state) copy(damage *damageState) (*Copy, error) {
	found := s.audit()
	pin, err := s.pin()
	if err != nil {
		return nil, damage.checked(err)
	}
	s.mu.RLock() // If another file has come since, the pin gives nothing.
	c := &Copy{cipher: s.cipher, pin: pin, damageState: damage}
	s.mu.RUnlock()
	if err := c.explain(found.strict(pin.Image)); err != nil {
		c.Close()
		return nil, err
	}
	c.Index, c.Term = found.Index, found.Term
	return c, nil
}

// Each visits the records in order, unsealed. A value is valid only during its visit.
func (c *Copy) Each(visit func(Record) error) error {
	return c.explain(c.pin.Walk(func(name, key, value []byte) (err error) {
		bucket, isData := bytes.CutPrefix(name, []byte(dataPrefix))
		if !isData {
			return nil
		}
		r := Record{Bucket: string(bucket), Key: string(key[len(dataPrefix):])}
		if r.Value, err = openRecord(c.cipher, r.Bucket, r.Key, value); err != nil {
			return err
		}
		return visit(r)
	}))
}

// writeTo writes a state file without free pages, sealed if this node's is.
func (c *Copy) writeTo(w io.Writer) error {
	_, err := c.pin.WriteTo(w)
	return c.explain(err)
}

func (c *Copy) explain(err error) error {
	if errors.Is(err, boltfile.ErrUnpinned) {
		return fault.New(fault.Unavailable, "store.try-again", err)
	}
	return c.damageState.checked(err)
}

// Close lets the pages be reused.
func (c *Copy) Close() { c.pin.Close() }
