package durable

import (
	"cmp"
	"encoding/json"
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Bucket names a bucket whose values are of type V, stored as JSON.
type Bucket[V any] string

// Get returns the value under key, and whether there is one.
func (b Bucket[V]) Get(r Reader, key string) (value V, found bool, err error) {
	raw := r.Get(string(b), key)
	if raw == nil {
		return value, false, nil
	}
	value, err = b.decode(key, raw)
	return value, err == nil, err
}

// Read is Get from this node's state. An absent key gives the zero value.
func (b Bucket[V]) Read(log Log, key string) (value V, err error) {
	err = log.View(func(r Reader) (err error) {
		value, _, err = b.Get(r, key)
		return err
	})
	return value, err
}

// List returns the values whose keys start with prefix, in key order.
func (b Bucket[V]) List(r Reader, prefix string) ([]V, error) {
	var values []V
	for key, raw := range r.Scan(string(b), prefix) {
		value, err := b.decode(key, raw)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// Put stores value under key.
func (b Bucket[V]) Put(tx Tx, key string, value V) error {
	raw, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode %s %q: %w", string(b), key, err)
	}
	tx.Put(string(b), key, raw)
	return nil
}

// Delete removes key, if it is there.
func (b Bucket[V]) Delete(tx Tx, key string) { tx.Delete(string(b), key) }

// Steps is a transaction whose steps note a refusal or a failure and go on. The
// command ends with the first, Err, and the log then drops all that it wrote.
type Steps struct {
	Tx
	Err error
}

// Fail notes an error, which may be nil.
func (s *Steps) Fail(err error) { s.Err = cmp.Or(s.Err, err) }

// Load is Get as a step.
func (b Bucket[V]) Load(s *Steps, key string) (value V, found bool) {
	value, found, err := b.Get(s.Tx, key)
	s.Fail(err)
	return value, found
}

// Store is Put as a step.
func (b Bucket[V]) Store(s *Steps, key string, value V) { s.Fail(b.Put(s.Tx, key, value)) }

func (b Bucket[V]) decode(key string, raw []byte) (value V, err error) {
	if err := Unmarshal(raw, &value); err != nil {
		return value, fmt.Errorf("decode %s %q: %w", string(b), key, err)
	}
	return value, nil
}

// Unmarshal decodes what encoding/json wrote, by the same rules and in less
// time. Encoding stays with that package, since nodes compare the stored bytes.
func Unmarshal(raw []byte, value any) error {
	// The legacy errors take a pass of their own over the text.
	return jsonv2.Unmarshal(raw, value, jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))
}
