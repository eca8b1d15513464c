package syntax

import (
	"errors"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/rollcall-registry/rollcall/internal/base/message"
)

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

func checkTOML(text string) *Problem {
	var parser unstable.Parser
	parser.Reset([]byte(text))
	for keys := 0; parser.NextExpression(); {
		keys += countKeys(parser.Expression())
		if keys > mostTOMLKeys {
			return at(text, 0, message.New("syntax.too-many-keys", mostTOMLKeys))
		}
	}
	err := toml.Unmarshal([]byte(text), new(map[string]any))
	if err == nil {
		return nil
	}
	mistake := at(text, 0, parserSays(strings.TrimPrefix(err.Error(), "toml: ")))
	if placed, ok := errors.AsType[*toml.DecodeError](err); ok {
		mistake.Line, mistake.Column = placed.Position()
	}
	return mistake
}
