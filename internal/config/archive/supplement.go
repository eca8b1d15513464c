package archive

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"iter"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// A supplement is what Nacos's list cannot say of one config. It is a line of
// that list which Nacos skips, so it stays when an archive is packed again.
type supplement struct {
	Entry string `json:"entry"`
	// Meta has only the fields that the rest of the list would not give back.
	config.Meta
	// NoApp says that the application which the Plain list gives is another config's.
	NoApp bool `json:"noApp,omitempty"`
	// Omitted says in English what of the config is not in the archive: Grays, or all of it if it is Unnamed or Withheld.
	Omitted  string   `json:"omitted,omitempty"`
	Grays    []string `json:"grays,omitempty"`
	Unnamed  bool     `json:"unnamed,omitempty"`
	Withheld bool     `json:"withheld,omitempty"`
}

// omission is Omitted with its codes, if the supplement has what they need.
func (s supplement) omission() message.Message {
	var parts []message.Message
	if s.Unnamed {
		parts = append(parts, message.New("archive.unnamed"))
	}
	if s.Withheld {
		parts = append(parts, message.New("archive.secret-omitted"))
	}
	for _, gray := range s.Grays[:min(len(s.Grays), config.MaxGrays)] {
		parts = append(parts, message.New("archive.gray-omitted", gray))
	}
	if len(parts) == 0 {
		return message.Verbatim(s.Omitted)
	}
	return message.Join("join.semicolon", parts...)
}

// supplementPrefix starts a supplement's line, and gives its version. The rest is
// JSON in base64 without padding, which has no character that ends a comment of
// YAML, or a value of the Plain list.
func supplementPrefix(layout Layout) string {
	if layout == Typed {
		return "# rollcall-1="
	}
	return "rollcall-1="
}

// supplementFor returns what a config has that is not among the attributes listed.
func supplementFor(doc config.Document, listed config.Meta) supplement {
	s := supplement{Meta: doc.Meta, NoApp: doc.App == "" && listed.App != ""}
	if s.Type == cmp.Or(listed.Type, config.TypeOf(doc.DataID)) {
		s.Type = ""
	}
	if s.App == listed.App {
		s.App = ""
	}
	if s.Description == listed.Description {
		s.Description = ""
	}
	return s
}

// over completes the attributes that are listed.
func (s supplement) over(listed config.Meta) config.Meta {
	m := s.Meta
	m.Type, m.Description = cmp.Or(m.Type, listed.Type), cmp.Or(m.Description, listed.Description)
	if !s.NoApp {
		m.App = cmp.Or(m.App, listed.App)
	}
	if len(m.Tags) == 0 {
		m.Tags = listed.Tags
	}
	return m
}

func (s supplement) line(layout Layout) string {
	text, _ := json.Marshal(s) // Nothing in it can fail to encode.
	return supplementPrefix(layout) + base64.RawURLEncoding.EncodeToString(text) + "\r\n"
}

// cutSupplements takes the supplements out of the lines of a list. The rest is that of a Plain one.
func cutSupplements(lines iter.Seq[string], layout Layout) (found map[string]supplement, rest []string, err error) {
	found = map[string]supplement{}
	for line := range lines {
		encoded, ok := strings.CutPrefix(strings.TrimSpace(line), supplementPrefix(layout))
		if !ok {
			if layout == Plain {
				rest = append(rest, line)
			}
			continue
		}
		var s supplement
		text, err := base64.RawURLEncoding.DecodeString(encoded)
		if err != nil || json.Unmarshal(text, &s) != nil {
			return nil, nil, fault.New(fault.Invalid, "archive.line-damaged", line)
		}
		found[s.Entry] = s
	}
	return found, rest, nil
}
