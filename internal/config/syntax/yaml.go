package syntax

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/rollcall-registry/rollcall/internal/base/message"
)

// Spring reads YAML with SnakeYAML, which refuses some of what our parser takes.
// Where the difference lies below the nodes, the text is respelt so that our
// parser refuses it too, and only where SnakeYAML would.

// unknownEscapes turns escapes that SnakeYAML lacks into one that no parser has.
// Outside double quotes both are plain text.
var unknownEscapes = strings.NewReplacer(`\\`, `\\`, `\/`, `\q`, `\'`, `\q'`)

// tabsInValues also makes an unknown escape of a tab after a backslash.
var tabsInValues = strings.NewReplacer(`\\`, `\\`, "\\\t", `\q`, "\t", " ")

var (
	leadingTabs   = regexp.MustCompile(`(?m)^ *\t`)
	closeComments = regexp.MustCompile(`(["'\]},])#`)
)

func checkYAML(text string) *Problem {
	text = unknownEscapes.Replace(text)
	text = strings.ReplaceAll(text, "%YAML 1.2", "%YAML 1.1") // SnakeYAML takes either.
	if strings.Contains(text, "\t") {
		if mistake := strayTab(text); mistake != nil {
			return mistake
		}
		// What tabs are left are inside values, where our parser is the stricter one.
		text = leadingTabs.ReplaceAllStringFunc(text, func(indent string) string { return strings.Replace(indent, "\t", "_", 1) })
		text = tabsInValues.Replace(text)
	}
	var nodes yamlNodes
	mistake := parseYAML(text, nodes.check)
	if mistake != nil && strings.Contains(mistake.Message.Text, "comment without preceding whitespace") { // SnakeYAML needs none.
		mistake = parseYAML(closeComments.ReplaceAllString(text, "$1 #"), nodes.check)
	}
	return cmp.Or(mistake, nodes.warning)
}

// parseYAML reads nodes and not values, so it expands no alias.
func parseYAML(text string, check func(*yaml.Node) *Problem) *Problem {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if mistake, ok := errors.AsType[*yaml.LoadError](err); ok {
			return &Problem{Line: max(1, mistake.Mark.Line), Column: max(1, mistake.Mark.Column), Message: parserSays(mistake.Message)}
		}
		if err != nil {
			return at(text, 0, parserSays(err.Error()))
		}
		if mistake := check(&document); mistake != nil {
			return mistake
		}
	}
}

// strayTab finds a tab where a token may begin. It spells each tab with an @,
// which can begin no token but may stand inside any value or comment.
func strayTab(text string) *Problem {
	const inLine, leading = " @ ", "@: : " // The colons keep it from continuing the value of the line before.
	respell := func(line string) string {
		if rest := strings.TrimLeft(line, " "); strings.HasPrefix(rest, "\t") {
			line = strings.Replace(line, "\t", leading, 1)
		}
		return strings.ReplaceAll(line, "\t", inLine)
	}
	var respelt strings.Builder
	for line := range strings.Lines(text) {
		respelt.WriteString(respell(line))
	}
	mistake := parseYAML(respelt.String(), func(*yaml.Node) *Problem { return nil })
	if mistake == nil {
		return nil
	}
	lines := strings.SplitN(text, "\n", mistake.Line+1)
	line := []rune(lines[min(mistake.Line, len(lines))-1])
	end, blank := 0, true // Of the respelt line so far.
	for i, r := range line {
		switch {
		case r != '\t':
			end++
		case blank:
			end += len(leading)
		default:
			end += len(inLine)
		}
		blank = blank && r == ' '
		if end >= mistake.Column && r != '\t' {
			break
		}
		if end >= mistake.Column {
			return &Problem{Line: mistake.Line, Column: i + 1, Message: message.New("syntax.yaml-tab")}
		}
	}
	return nil
}

// yamlNodes finds what SnakeYAML refuses while it scans a node or makes a value of it.
type yamlNodes struct {
	warning *Problem
	// open has the nodes with an anchor that check is inside.
	open map[*yaml.Node]bool
	// merged has the lists that were found fit for <<, since many aliases may name one.
	merged map[*yaml.Node]bool
}

func atNode(n *yaml.Node, what message.Message) *Problem {
	return &Problem{Line: n.Line, Column: n.Column, Message: what}
}

func (y *yamlNodes) warn(n *yaml.Node, what message.Message) {
	if y.warning == nil {
		y.warning = atNode(n, what).asWarning()
	}
}

func (y *yamlNodes) check(document *yaml.Node) *Problem {
	y.open, y.merged = map[*yaml.Node]bool{}, map[*yaml.Node]bool{}
	return y.checkNode(document, false)
}

func (y *yamlNodes) checkNode(n *yaml.Node, inList bool) *Problem {
	switch {
	case strings.ContainsAny(n.Anchor, ":/.*&"):
		return atNode(n, message.New("syntax.yaml-anchor"))
	case y.open[n.Alias]:
		return atNode(n, message.New("syntax.yaml-cycle", n.Value))
	case n.Style&yaml.TaggedStyle != 0 && !loadsTag(n):
		y.warn(n, message.New("syntax.yaml-tag", n.Tag))
	}
	if n.Kind == yaml.MappingNode {
		if mistake := y.checkKeys(n, inList); mistake != nil {
			return mistake
		}
	}
	if n.Anchor != "" {
		y.open[n] = true
		defer delete(y.open, n)
	}
	for i, child := range n.Content {
		isKey := n.Kind == yaml.MappingNode && i%2 == 0
		switch {
		case isPlain(child) && n.Style&yaml.FlowStyle != 0 && !fitsFlow(child.Value, isKey || n.Kind == yaml.SequenceNode):
			return atNode(child, message.New("syntax.yaml-flow"))
		case isPlain(child) && child.Value == "<<" && !isKey:
			return atNode(child, message.New("syntax.yaml-merge-value"))
		}
		if mistake := y.checkNode(child, inList || n.Kind == yaml.SequenceNode); mistake != nil {
			return mistake
		}
	}
	return nil
}

func isPlain(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Style == 0 }

// fitsFlow reports whether SnakeYAML takes a value without quotes inside [] or {}.
// Where a key may stand, a leading ? announces one.
func fitsFlow(value string, mayBeKey bool) bool {
	if mayBeKey {
		value = strings.TrimPrefix(value, "?")
	}
	return !strings.Contains(value, "?") && !strings.HasPrefix(value, ":")
}

func loadsTag(n *yaml.Node) bool {
	switch n.Tag {
	case "!!str":
		return n.Kind == yaml.ScalarNode
	case "!!map", "!!set":
		return n.Kind == yaml.MappingNode
	case "!!seq", "!!omap", "!!pairs":
		return n.Kind == yaml.SequenceNode
	case "!!null", "!!bool", "!!int", "!!float", "!!binary", "!!timestamp":
		return n.Kind == yaml.ScalarNode && n.Decode(new(any)) == nil
	}
	return false
}

func (y *yamlNodes) checkKeys(mapping *yaml.Node, inList bool) *Problem {
	lines := map[[2]string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		if isPlain(key) && key.Value == "<<" {
			if !y.mergeable(value) {
				return atNode(key, message.New("syntax.yaml-merge"))
			}
			continue
		}
		meaning := meaningOf(key)
		switch {
		case meaning[0] == "!!null":
			y.warn(key, message.New("syntax.yaml-null-key"))
		case inList && meaning[0] != "!!str" && meaning[0] != "!!timestamp":
			y.warn(key, message.New("syntax.yaml-list-key"))
		}
		if key.Kind != yaml.ScalarNode {
			continue
		}
		if first, seen := lines[meaning]; seen {
			return atNode(key, message.New("syntax.yaml-key-twice", meaning[1], first))
		}
		lines[meaning] = key.Line
	}
	return nil
}

func (y *yamlNodes) mergeable(value *yaml.Node) bool {
	value = cmp.Or(value.Alias, value)
	if value.Kind != yaml.SequenceNode {
		return value.Kind == yaml.MappingNode
	}
	if !y.merged[value] {
		y.merged[value] = !slices.ContainsFunc(value.Content, func(item *yaml.Node) bool { return cmp.Or(item.Alias, item).Kind != yaml.MappingNode })
	}
	return y.merged[value]
}

// meaningOf returns the type and value by which SnakeYAML compares a key. As in
// YAML 1.1, yes and on are true.
func meaningOf(key *yaml.Node) [2]string {
	if isPlain(key) {
		switch key.Value {
		case "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE":
			return [2]string{"!!bool", "true"}
		case "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE":
			return [2]string{"!!bool", "false"}
		}
	}
	return [2]string{key.ShortTag(), key.Value}
}
