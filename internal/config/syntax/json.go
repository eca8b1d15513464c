package syntax

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
)

const jsonSpace = " \t\r\n"

// stringOrComment also matches one that never ends, or the rest would be searched again for each.
var stringOrComment = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"?|//[^\r\n]*|/\*.*?(?:\*/|$)`)

// checkJSON lets pass with a warning what only one side loads: Spring Cloud
// Alibaba takes comments and stops reading after the first object, while other
// readers, such as Sentinel, take an array.
func checkJSON(text string) *Problem {
	strict := jsonMistake(text, json.Unmarshal([]byte(text), new(json.RawMessage)))
	if strict == nil {
		if value := strings.TrimLeft(text, jsonSpace); value[0] != '{' {
			return at(text, len(text)-len(value), "this is valid JSON, but Spring loads only an object as properties").asWarning()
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
	if rest := strings.TrimLeft(bare[decoder.InputOffset():], jsonSpace); rest != "" {
		return at(text, len(text)-len(rest), "the object has ended before this: Spring ignores the rest, and most other readers refuse it").asWarning()
	}
	strict.Message = "Spring takes comments in JSON, but most other readers refuse them"
	return strict.asWarning()
}

func jsonMistake(text string, err error) *Problem {
	if mistake, ok := errors.AsType[*json.SyntaxError](err); ok {
		return at(text, int(mistake.Offset)-1, mistake.Error())
	}
	return nil
}

func blankComment(token string) string {
	if token[0] == '"' || token[1] == '*' && !strings.HasSuffix(token[2:], "*/") {
		return token
	}
	return strings.Repeat(" ", len(token))
}
