package message

import (
	"cmp"
	"embed"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-registry/rollcall/internal/base/clip"
)

const (
	// joined is the code of Join's messages, whose first argument stands between the others.
	joined = "joined"
	// duration is the code of a length of time, whose Text reads like 1m30s.
	duration = "duration"
	// maxQuoted is the number of bytes that {1:q} shows.
	maxQuoted = 256
)

//go:embed texts
var texts embed.FS

var english, _ = Load()

// A Language has the words of each code.
type Language map[string]string

// Load returns the server's messages, with those of further directories of *.txt files.
//
// A line reads "code | English | Chinese". In the words, {1}, {2} and so on stand for
// the arguments, {1:q} for one in quotes, {n} for the first as a count, and {} for
// nothing, which keeps a space at either end. "one ~ many" chooses by that count,
// and {2?one/many} chooses a word by the second argument.
func Load(more ...fs.FS) (english, chinese Language) {
	english, chinese = Language{}, Language{}
	for _, files := range append([]fs.FS{texts}, more...) {
		names, _ := fs.Glob(files, "*/*.txt") // The pattern is sound,
		for _, name := range names {
			content, _ := fs.ReadFile(files, name) // and what is compiled in can be read.
			for line := range strings.Lines(string(content)) {
				if parts := strings.Split(strings.TrimSpace(line), " | "); len(parts) == 3 {
					english[parts[0]], chinese[parts[0]] = parts[1], parts[2]
				}
			}
		}
	}
	return english, chinese
}

// Format words a code with its arguments.
func (l Language) Format(code string, args ...any) string { return l.Render(New(code, args...)) }

// Render words a message. One whose code is unknown, as a later version's may be, stays English.
func (l Language) Render(source Source) string {
	m := source.Worded()
	if m.Code == duration {
		return l.spell(m.Text)
	}
	words, known := l[m.Code]
	args := make([]string, len(m.Args))
	for i, arg := range m.Args {
		args[i] = l.Render(arg)
		if arg.Code == duration && args[i] != arg.Text { // No space follows a Chinese unit.
			place := "{" + strconv.Itoa(i+1) + "}"
			words = strings.ReplaceAll(words, place+" ", place)
		}
	}
	if m.Code == joined && len(args) > 0 {
		return strings.Join(args[1:], args[0])
	}
	if known {
		return fill(words, args)
	}
	return cmp.Or(m.Text, m.Code)
}

var durationPart = regexp.MustCompile(`(-?[\d.]+)(ns|µs|ms|s|m|h|d)`)

// spell words the units of a duration. English keeps the form that people type.
func (l Language) spell(text string) string {
	found := durationPart.FindAllStringSubmatch(text, -1)
	if len(found) == 0 || l["time.s"] == english["time.s"] {
		return text
	}
	var parts []string
	for _, part := range found {
		if part[1] != "0" || len(found) == 1 {
			parts = append(parts, fill(l["time."+part[2]], part[1:2]))
		}
	}
	return strings.Join(parts, " ")
}

// Family returns what follows "name." in the codes that begin so, in order.
func (l Language) Family(name string) (members []string) {
	for _, code := range slices.Sorted(maps.Keys(l)) {
		if member, ok := strings.CutPrefix(code, name+"."); ok {
			members = append(members, member)
		}
	}
	return members
}

func fill(words string, args []string) string {
	if one, many, ok := strings.Cut(words, " ~ "); ok {
		words = many
		if len(args) > 0 && args[0] == "1" {
			words = one
		}
	}
	var text strings.Builder
	for {
		before, rest, opened := strings.Cut(words, "{")
		text.WriteString(before)
		if !opened {
			return text.String()
		}
		place, after, closed := strings.Cut(rest, "}")
		if value, ok := argument(place, args); ok && closed {
			text.WriteString(value)
			words = after
		} else {
			text.WriteString("{")
			words = rest
		}
	}
}

// argument returns what stands for {place}, if that names anything.
func argument(place string, args []string) (string, bool) {
	if place == "n" && len(args) > 0 {
		count, _ := strconv.ParseInt(args[0], 10, 64)
		return humanize.Comma(count), true
	}
	number, quoted := strings.CutSuffix(place, ":q")
	number, forms, chooses := strings.Cut(number, "?")
	one, many, _ := strings.Cut(forms, "/")
	n, _ := strconv.Atoi(number)
	switch {
	case n < 1 || n > len(args):
		return "", place == ""
	case chooses && args[n-1] == "1":
		return one, true
	case chooses:
		return many, true
	case quoted:
		return strconv.Quote(clip.Start(args[n-1], maxQuoted)), true
	default:
		return args[n-1], true
	}
}
