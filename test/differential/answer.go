package differential

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
)

// absent stands for a field that an answer does not have. It is not JSON.
const absent = "absent"

// An answer is what came back for one request.
type answer struct {
	status  string // The HTTP status, or the type of a gRPC response.
	kind    string // The media type, shortened.
	body    any    // Decoded JSON, or else a string.
	headers map[string]any
}

func (a answer) String() string {
	text := a.status + " " + a.kind + " " + compact(a.body)
	if len(a.headers) > 0 {
		text += " " + compact(a.headers)
	}
	return text
}

func parseAnswer(text string) (answer, error) {
	parts := strings.SplitN(text, " ", 3)
	if len(parts) < 3 {
		return answer{}, fmt.Errorf("%q is not STATUS TYPE BODY", text)
	}
	a := answer{status: parts[0], kind: parts[1]}
	decoder := newDecoder([]byte(parts[2]))
	err := decoder.Decode(&a.body)
	if err == nil && decoder.More() {
		err = decoder.Decode(&a.headers)
	}
	return a, err
}

// newDecoder keeps numbers as they are written: to Java, 8 is not 8.0.
func newDecoder(text []byte) *json.Decoder {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder
}

// fields is an answer flattened: `body.hosts.0.ip` to that value as JSON. A list
// has its length under `.#`, and an object has "{}" under its own path.
type fields map[string]string

func (a answer) fields() fields {
	f := fields{"status": a.status, "type": a.kind}
	f.add("body", a.body)
	for name, value := range a.headers {
		f.add("header."+name, value)
	}
	return f
}

func (f fields) add(path string, value any) {
	switch v := value.(type) {
	case map[string]any:
		f[path] = "{}"
		for key, member := range v {
			f.add(path+"."+key, member)
		}
	case []any:
		f[path], f[path+".#"] = "[]", strconv.Itoa(len(v))
		for i, element := range v {
			f.add(path+"."+strconv.Itoa(i), element)
		}
	default:
		f[path] = compact(v)
	}
}

func (f fields) get(path string) string {
	if value, ok := f[path]; ok {
		return value
	}
	return absent
}

// failed reports whether the answer is a refusal, in any of Nacos's envelopes.
func (f fields) failed() bool {
	if code, ok := f["body.resultCode"]; ok {
		return code != "200"
	}
	if code, ok := f["body.code"]; ok && code != "0" && code != "200" && code != "10200" {
		return true
	}
	return strings.HasPrefix(f["status"], "4") || strings.HasPrefix(f["status"], "5")
}

func compact(value any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // The value was decoded from JSON.
	return strings.TrimSpace(text.String())
}

// Recorded is the answer that some versions of Nacos gave.
type Recorded struct {
	Versions string // Such as "2.5,3.0".
	text     string // A whole answer, or patchMark and the fields that differ from the first.
	fields   fields
}

const patchMark = "but "

func parseRecorded(line string, earlier []Recorded) (Recorded, error) {
	var r Recorded
	r.Versions, r.text, _ = strings.Cut(line, " ")
	patch, isPatch := strings.CutPrefix(r.text, patchMark)
	if !isPatch || len(earlier) == 0 {
		a, err := parseAnswer(r.text)
		r.fields = a.fields()
		return r, err
	}
	r.fields = maps.Clone(earlier[0].fields)
	for change := range strings.SplitSeq(patch, partMark) {
		path, value, ok := strings.Cut(change, "=")
		if !ok {
			return r, fmt.Errorf("%q is not FIELD=VALUE", change)
		}
		r.fields[path] = value
	}
	maps.DeleteFunc(r.fields, func(_, value string) bool { return value == absent })
	return r, nil
}

// record adds a version's answer to the step, in the shortest form.
func (s *Step) record(version string, a answer) {
	r := Recorded{Versions: version, text: a.String(), fields: a.fields()}
	for i := range s.Recorded {
		if maps.Equal(s.Recorded[i].fields, r.fields) {
			s.Recorded[i].Versions += "," + version
			return
		}
	}
	if len(s.Recorded) > 0 {
		var changes []string
		for _, path := range differingPaths(s.Recorded[0].fields, r.fields) {
			changes = append(changes, path+"="+r.fields.get(path))
		}
		patch := patchMark + strings.Join(changes, partMark)
		if len(patch) < len(r.text) && !strings.Contains(r.text, partMark) {
			r.text = patch
		}
	}
	s.Recorded = append(s.Recorded, r)
}
