package syntax

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/message"
)

// stringOrComment also matches one that never ends, or the rest would be searched again for each.
var stringOrComment = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"?|//[^\r\n]*|/\*.*?(?:\*/|$)`)

// checkJSON lets pass with a warning what only some readers load: Spring Cloud
// Alibaba takes comments and stops reading after the first object, while other
// readers, such as Sentinel, take an array.
func checkJSON(text string) *Problem {
	strict := jsonMistake(text, json.Unmarshal([]byte(text), new(json.RawMessage)))
	if strict == nil {
		if value := strings.TrimLeft(text, whitespace); value[0] != '{' {
			return at(text, len(text)-len(value), message.New("syntax.json-no-object")).asWarning()
		}
		return nil
	}
	bare := stringOrComment.ReplaceAllStringFunc(text, blankComment)
	decoder := json.NewDecoder(strings.NewReader(bare))
	var first json.RawMessage
	if err := decoder.Decode(&first); err != nil {
		return jsonMistake(text, json.Unmarshal([]byte(bare), new(json.RawMessage)))
	}
	if first[0] != '{' {
		return strict
	}
	if rest := strings.TrimLeft(bare[decoder.InputOffset():], whitespace); rest != "" {
		return at(text, len(text)-len(rest), message.New("syntax.json-rest")).asWarning()
	}
	strict.Message = message.New("syntax.json-comment")
	return strict.asWarning()
}

func jsonMistake(text string, err error) *Problem {
	if mistake, ok := errors.AsType[*json.SyntaxError](err); ok {
		return at(text, int(mistake.Offset)-1, parserSays(mistake.Error()))
	}
	return nil
}

func blankComment(token string) string {
	if token[0] == '"' || token[1] == '*' && !strings.HasSuffix(token[2:], "*/") {
		return token
	}
	return strings.Repeat(" ", len(token))
}
