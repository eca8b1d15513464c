package wire

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Marshal encodes v as clients need it: nil lists and maps become [] and {},
// because the Python SDK rejects null, and map keys are sorted.
func Marshal(v any) ([]byte, error) {
	return json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// MustMarshal is Marshal for the server's own messages. They are plain data with
// finite numbers, so an error is a fault of the program.
func MustMarshal(v any) []byte {
	encoded, err := Marshal(v)
	if err != nil {
		panic(err)
	}
	return encoded
}

// Unmarshal decodes a client's JSON. Unknown members are ignored, and absent
// ones leave v as it was, so a caller sets defaults beforehand. Text that is not
// UTF-8 is an error, since repairing it would alter config content.
func Unmarshal(data []byte, v any) error {
	return json.Unmarshal(data, v, jsontext.AllowDuplicateNames(true))
}

// A StringMap is a JSON object of strings. Like Nacos it takes numbers and
// booleans as their text, for the Python and Node SDKs pass on whatever the
// application gave them. A null value drops its key.
type StringMap map[string]string

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (m *StringMap) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	*m = nil
	open, err := dec.ReadToken()
	if err != nil || open.Kind() == 'n' {
		return err
	}
	if open.Kind() != '{' {
		return errors.New("want an object of strings")
	}
	*m = StringMap{}
	for {
		name, err := dec.ReadToken()
		if err != nil || name.Kind() == '}' {
			return err
		}
		key := name.String()
		value, err := dec.ReadToken()
		if err != nil {
			return err
		}
		switch value.Kind() {
		case '{', '[':
			return errors.New("want a string, not a nested value")
		case 'n':
		default:
			(*m)[key] = value.String()
		}
	}
}

// SplitList returns the items of a comma-separated list that are not blank.
func SplitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Member finds opening, such as `"ip":"`, in compact JSON, and returns the string
// that it opens and what follows. Both are nil if there is none. Decoding every
// answer would cost a benchmark more than making it costs the server.
func Member(text []byte, opening string) (value, rest []byte) {
	// The search is fastest for a first byte that is rare, which a quote is not.
	for {
		at := bytes.Index(text, []byte(opening[1:]))
		if at < 0 {
			return nil, nil
		}
		quoted := at > 0 && text[at-1] == '"'
		text = text[at+len(opening)-1:]
		if quoted {
			value, rest, _ = bytes.Cut(text, []byte(`"`))
			return value, rest
		}
	}
}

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
