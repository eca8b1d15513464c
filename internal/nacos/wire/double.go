package wire

import (
	"bytes"
	"strconv"
)

// A Double is written as Java writes one, with a fraction even if it is whole.
// A Java client that reads 8 into a map gets an Integer, and its cast fails.
type Double float64

// MarshalJSON implements json.Marshaler.
func (d Double) MarshalJSON() ([]byte, error) {
	text := strconv.AppendFloat(nil, float64(d), 'g', -1, 64)
	if !bytes.ContainsAny(text, ".e") {
		text = append(text, ".0"...)
	}
	return text, nil
}
