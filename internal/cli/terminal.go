package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"
)

// terminal is where a command reads and prints. Names, metadata and content
// come from other people, so every value is printed with its control
// characters escaped: none can move the cursor or fake a line.
type terminal struct {
	in       io.Reader
	out, err io.Writer
	// failed is the first error of a write to out. It fails the command.
	failed error
}

// terminalOf returns the descriptor of a stream, and whether a person is at its other end.
func terminalOf(stream any) (fd int, ok bool) {
	if file, ok := stream.(*os.File); ok {
		return int(file.Fd()), term.IsTerminal(int(file.Fd()))
	}
	return 0, false
}

// open opens a file, or for "-" standard input.
func (t *terminal) open(name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(t.in), nil
	}
	return os.Open(name)
}

// logger writes to standard error.
func (t *terminal) logger(level slog.Level, asJSON bool) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if asJSON {
		return slog.New(slog.NewJSONHandler(t.err, options))
	}
	return slog.New(slog.NewTextHandler(t.err, options))
}

func (t *terminal) write(text []byte) {
	_, err := t.out.Write(text)
	t.failed = cmp.Or(t.failed, err)
}

// printf prints one line.
func (t *terminal) printf(format string, args ...any) {
	t.write(fmt.Appendf(nil, format+"\n", inert(args)...))
}

// warnf prints one line on standard error.
func (t *terminal) warnf(format string, args ...any) {
	fmt.Fprintf(t.err, "rollcall: "+format+"\n", inert(args)...)
}

// table prints rows in columns, under a header whose titles are separated by
// tabs. An empty cell shows as a dash. Without rows it prints nothing.
func (t *terminal) table(header string, rows [][]any) {
	if len(rows) == 0 {
		return
	}
	var text bytes.Buffer
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, header)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range inert(row) {
			cells[i] = cmp.Or(fmt.Sprint(cell), "-")
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	t.failed = cmp.Or(t.failed, columns.Flush())
	t.write(text.Bytes())
}

// counted writes a number with its noun, in the plural unless it is 1.
func counted(n int, noun string) string {
	return strconv.Itoa(n) + " " + english.PluralWord(n, noun, "")
}

// section is a table after an empty line.
func (t *terminal) section(header string, rows [][]any) {
	if len(rows) > 0 {
		t.printf("")
		t.table(header, rows)
	}
}

// json prints value as one line of JSON.
func (t *terminal) json(value any) {
	text, err := json.Marshal(value)
	t.failed = cmp.Or(t.failed, err)
	var line []byte
	for _, r := range string(text) {
		if strconv.IsGraphic(r) {
			line = utf8.AppendRune(line, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	t.write(append(line, '\n'))
}

// content prints a document: byte for byte into a file or a pipe, and on a
// screen with all control characters escaped but tabs and line ends.
func (t *terminal) content(document []byte) {
	if _, screen := terminalOf(t.out); !screen {
		t.write(document)
		return
	}
	for line := range strings.Lines(string(document)) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		t.write([]byte(escape(line, "\t") + "\n"))
	}
}

// inert wraps values so that they print without control characters. A time
// prints in the local zone, to the second.
func inert(values []any) []any {
	wrapped := make([]any, len(values))
	for i, value := range values {
		if when, ok := value.(time.Time); ok {
			value = ""
			if !when.IsZero() {
				value = when.Local().Format(time.DateTime)
			}
		}
		wrapped[i] = inertValue{value}
	}
	return wrapped
}

type inertValue struct{ value any }

func (v inertValue) Format(f fmt.State, verb rune) {
	fmt.Fprint(f, escape(fmt.Sprintf(fmt.FormatString(f, verb), v.value), ""))
}

// escape writes what is not printable as Go does in a string, but for the
// characters in keep.
func escape(text, keep string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) || strings.ContainsRune(keep, r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
