package wire

import (
	"bytes"
	"strconv"
)

// A Double is written as Java writes one, with a fraction even if it is whole.
// A Java client that reads 8 into a map gets an Integer, and its cast fails.
type Double float64

// MarshalJSON implements json.Marshaler.
func (d Double) MarshalJSON() ([]byte, error) { return d.Append(nil), nil }

// Append appends the number to b.
func (d Double) Append(b []byte) []byte {
	text := strconv.AppendFloat(b, float64(d), 'g', -1, 64)
	if !bytes.ContainsAny(text[len(b):], ".e") {
		text = append(text, ".0"...)
	}
	return text
}
