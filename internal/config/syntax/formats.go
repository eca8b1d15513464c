package syntax

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"go.yaml.in/yaml/v4"
)

func checkJSON(text string) *Error {
	err := json.Unmarshal([]byte(text), new(json.RawMessage))
	if mistake, ok := errors.AsType[*json.SyntaxError](err); ok {
		return at(text, int(mistake.Offset)-1, mistake.Error())
	}
	return nil
}

// checkYAML reads nodes and not values, so it expands no alias and needs to
// know no tag.
func checkYAML(text string) *Error {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if mistake, ok := errors.AsType[*yaml.LoadError](err); ok {
			return &Error{Line: max(1, mistake.Mark.Line), Column: max(1, mistake.Mark.Column), Message: mistake.Message}
		}
		if err != nil {
			return at(text, 0, err.Error())
		}
		if mistake := repeatedKey(&document); mistake != nil {
			return mistake
		}
	}
}

// repeatedKey finds a key that a mapping has twice, which Spring refuses.
func repeatedKey(n *yaml.Node) *Error {
	lines := map[string]int{}
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode && child.Value != "<<" {
			if first, seen := lines[child.Value]; seen {
				return &Error{Line: child.Line, Column: child.Column, Message: fmt.Sprintf("the key %q is in line %d already", child.Value, first)}
			}
			lines[child.Value] = child.Line
		}
		if mistake := repeatedKey(child); mistake != nil {
			return mistake
		}
	}
	return nil
}

// mostTOMLKeys bounds the decoder, whose search for repeated keys is quadratic.
const mostTOMLKeys = 10_000

func countKeys(n *unstable.Node) (keys int) {
	if n.Kind == unstable.Key {
		return 1
	}
	for children := n.Children(); children.Next(); {
		keys += countKeys(children.Node())
	}
	return keys
}

func checkTOML(text string) *Error {
	var parser unstable.Parser
	parser.Reset([]byte(text))
	for keys := 0; parser.NextExpression(); {
		if keys += countKeys(parser.Expression()); keys > mostTOMLKeys {
			return at(text, 0, fmt.Sprintf("more than %d keys are too many to check; publish it without the check", mostTOMLKeys))
		}
	}
	err := toml.Unmarshal([]byte(text), new(map[string]any))
	if err == nil {
		return nil
	}
	mistake := at(text, 0, strings.TrimPrefix(err.Error(), "toml: "))
	if placed, ok := errors.AsType[*toml.DecodeError](err); ok {
		mistake.Line, mistake.Column = placed.Position()
	}
	return mistake
}

// deepestXML is far beyond any config, and bounds the decoder's stack.
const deepestXML = 10_000

var entityDeclaration = regexp.MustCompile(`<!ENTITY\s+([^\s%]+)`)

func checkXML(text string) *Error {
	decoder := xml.NewDecoder(strings.NewReader(text))
	// Clients get the content as text, whatever encoding it declares.
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	decoder.Entity = map[string]string{}
	depth, roots := 0, 0
	for {
		start := int(decoder.InputOffset())
		token, err := decoder.Token()
		if mistake, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return at(text, int(decoder.InputOffset())-1, mistake.Msg)
		}
		switch {
		case errors.Is(err, io.EOF) && roots == 0:
			return at(text, start, "there is no root element")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return at(text, start, err.Error())
		}
		switch token := token.(type) {
		case xml.StartElement:
			if depth++; depth == 1 {
				roots++
			}
		case xml.EndElement:
			depth--
		case xml.CharData:
			if depth == 0 && strings.TrimSpace(string(token)) != "" {
				return at(text, start, "there is text outside the root element")
			}
		case xml.Directive:
			for _, match := range entityDeclaration.FindAllSubmatch(token, -1) {
				decoder.Entity[string(match[1])] = ""
			}
		}
		if roots > 1 {
			return at(text, start, "there is a second root element")
		}
		if depth > deepestXML {
			return at(text, start, fmt.Sprintf("elements are nested more than %d deep", deepestXML))
		}
	}
}

// checkProperties finds the one thing that java.util.Properties refuses: a \u
// without four hexadecimal digits, as in C:\users.
func checkProperties(text string) *Error {
	offset, continued := 0, false
	for line := range strings.Lines(text) {
		start := offset
		offset += len(line)
		line = strings.TrimRight(line, "\r\n")
		if trimmed := strings.TrimLeft(line, " \t\f"); !continued && strings.IndexAny(trimmed, "#!") == 0 {
			continue
		}
		continued = false
		for i := 0; i < len(line); i++ {
			if line[i] != '\\' {
				continue
			}
			i++
			if continued = i == len(line); !continued && line[i] == 'u' && !startsWithCode(line[i+1:]) {
				return at(text, start+i-1, `\u needs four hexadecimal digits; write a backslash as \\`)
			}
		}
	}
	return nil
}

func startsWithCode(text string) bool {
	_, err := strconv.ParseUint(text[:min(4, len(text))], 16, 16)
	return err == nil && len(text) >= 4
}
