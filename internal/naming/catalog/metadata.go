package catalog

import (
	"encoding/binary"
	"iter"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Metadata is an instance's names and values. It never changes, and two are
// equal if they hold the same. As a map it would take 340 bytes beside its text,
// for each instance on each node. In JSON it is an object.
type Metadata struct {
	// packed has each name and then its value, after their lengths, in the order of the names.
	// The journal stores it so.
	packed string
}

// NewMetadata packs a map, which may be nil.
func NewMetadata(values map[string]string) Metadata {
	names := make([]string, 0, 32)
	for name := range values {
		names = append(names, name)
	}
	slices.Sort(names)
	packed := make([]byte, 0, 512)
	for _, name := range names {
		for _, text := range [...]string{name, values[name]} {
			packed = append(binary.AppendUvarint(packed, uint64(len(text))), text...)
		}
	}
	return Metadata{string(packed)}
}

// IsZero reports whether there are no names.
func (m Metadata) IsZero() bool { return m.packed == "" }

// All yields the names in order, with their values.
func (m Metadata) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for rest := m.packed; rest != ""; {
			var name, value string
			name, rest = unpack(rest)
			value, rest = unpack(rest)
			if !yield(name, value) {
				return
			}
		}
	}
}

func unpack(packed string) (text, rest string) {
	length, n := uint64(packed[0]), 1
	if length >= 0x80 {
		length, n = binary.Uvarint([]byte(packed[:binary.MaxVarintLen64]))
	}
	return packed[n:][:length], packed[n:][length:]
}

// Lookup returns the value of a name, and whether there is one.
func (m Metadata) Lookup(name string) (value string, found bool) {
	for n, value := range m.All() {
		if n == name {
			return value, true
		}
	}
	return "", false
}

// Get returns the value of a name, or "".
func (m Metadata) Get(name string) string {
	value, _ := m.Lookup(name)
	return value
}

// Map returns a new map of the values. It is never nil.
func (m Metadata) Map() map[string]string { return maps.Collect(m.All()) }

// Size is about the bytes of all names and values.
func (m Metadata) Size() int { return len(m.packed) }

// AppendJSON appends the JSON object to b.
func (m Metadata) AppendJSON(b []byte) []byte {
	b = append(b, '{')
	start := len(b)
	for name, value := range m.All() {
		if len(b) > start {
			b = append(b, ',')
		}
		// The one error of AppendQuote, bad UTF-8, still gives valid JSON.
		b, _ = jsontext.AppendQuote(b, name)
		b, _ = jsontext.AppendQuote(append(b, ':'), value)
	}
	return append(b, '}')
}

// MarshalJSON implements json.Marshaler.
func (m Metadata) MarshalJSON() ([]byte, error) {
	return m.AppendJSON(make([]byte, 0, 2*m.Size()+2)), nil
}

// MarshalJSONTo is MarshalJSON without an allocation, for the encoders that know it.
func (m Metadata) MarshalJSONTo(enc *jsontext.Encoder) error {
	return enc.WriteValue(m.AppendJSON(enc.AvailableBuffer()))
}

// UnmarshalJSON implements json.Unmarshaler.
func (m *Metadata) UnmarshalJSON(data []byte) error {
	var values map[string]string
	err := json.Unmarshal(data, &values)
	*m = NewMetadata(values)
	return err
}

// GobEncode implements gob.GobEncoder.
func (m Metadata) GobEncode() ([]byte, error) { return []byte(m.packed), nil }

// GobDecode implements gob.GobDecoder, for data that has passed a checksum.
func (m *Metadata) GobDecode(data []byte) error {
	m.packed = string(data)
	return nil
}
