// Package differential sends the same requests to Nacos and to Rollcall and
// compares the answers. A script holds the requests, and under each the answers
// that real Nacos gave, so replaying it needs no Nacos. README.md has the format.
package differential

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

const (
	caseMark   = "== "
	answerMark = "  "
	partMark   = " | "
)

// A Case is a sequence of requests that depends on no other case.
type Case struct {
	Name  string
	Only  string // The one version of Nacos that has these endpoints, if any.
	Steps []*Step
}

// A Step is one request.
type Step struct {
	Line     string   // The request as it is written.
	Comments []string // The lines above it.
	Recorded []Recorded
}

// Load reads a script.
func Load(path string) ([]*Case, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	cases, err := Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return cases, nil
}

// Parse reads the text of a script.
func Parse(text string) ([]*Case, error) {
	var (
		cases    []*Case
		step     *Step
		comments []string
	)
	for i, line := range strings.Split(text, "\n") {
		switch line = strings.TrimRight(line, " \r"); {
		case line == "":
		case strings.HasPrefix(line, caseMark):
			name, only, _ := strings.Cut(strings.TrimPrefix(line, caseMark), partMark+"only ")
			cases, step = append(cases, &Case{Name: name, Only: only}), nil
		case strings.HasPrefix(line, "#"):
			comments = append(comments, line)
		case len(cases) == 0, step == nil && strings.HasPrefix(line, answerMark):
			return nil, fmt.Errorf("line %d belongs to no case or request", i+1)
		case strings.HasPrefix(line, answerMark):
			recorded, err := parseRecorded(strings.TrimSpace(line), step.Recorded)
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", i+1, err)
			}
			step.Recorded = append(step.Recorded, recorded)
		default:
			step, comments = &Step{Line: line, Comments: comments}, nil
			last := cases[len(cases)-1]
			last.Steps = append(last.Steps, step)
		}
	}
	return cases, nil
}

// Format is the inverse of Parse.
func Format(cases []*Case) string {
	var lines []string
	for _, c := range cases {
		title := caseMark + c.Name
		if c.Only != "" {
			title += partMark + "only " + c.Only
		}
		lines = append(lines, title)
		for _, step := range c.Steps {
			lines = append(append(lines, step.Comments...), step.Line)
			for _, r := range step.Recorded {
				lines = append(lines, answerMark+r.Versions+" "+r.text)
			}
		}
		lines = append(lines, "")
	}
	return strings.Join(lines, "\n")
}

// A request is a step's line taken apart: `VERB ARGUMENT | NAME VALUE | ...`.
type request struct {
	verb, argument string
	options        [][2]string
}

func parseRequest(line string) request {
	parts := strings.Split(line, partMark)
	var r request
	r.verb, r.argument, _ = strings.Cut(parts[0], " ")
	for _, part := range parts[1:] {
		name, value, _ := strings.Cut(part, " ")
		r.options = append(r.options, [2]string{name, value})
	}
	return r
}

// all returns the values of the options with this name.
func (r request) all(name string) []string {
	var values []string
	for _, option := range r.options {
		if option[0] == name {
			values = append(values, option[1])
		}
	}
	return values
}

func (r request) has(name string) bool { return len(r.all(name)) > 0 }

// reads reports whether the request may be repeated without changing anything.
func (r request) reads() bool {
	if r.verb == "grpc" {
		fields := strings.Fields(r.argument)
		return len(fields) > 1 && slices.Contains([]string{"ServiceQueryRequest", "ServiceListRequest", "ConfigQueryRequest"}, fields[1])
	}
	return r.verb == "pushes" || r.verb == "datagram" || r.verb == "GET" && !r.has("background")
}
