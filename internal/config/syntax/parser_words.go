package syntax

import (
	"fmt"
	"regexp"

	"github.com/rollcall-registry/rollcall/internal/base/message"
)

// parserWords gives codes to what the libraries say, which have only English. The first
// pattern that matches counts, and its groups are the code's arguments from the second on.
var parserWords = []struct {
	pattern *regexp.Regexp
	code    string
}{
	{regexp.MustCompile(`^element <(.*?)>.* closed by </(.*?)>`), "parser.closed-by"},
	{regexp.MustCompile(`^unexpected end element </(.*)>`), "parser.not-open"},
	{regexp.MustCompile(`^invalid character entity (\S*)`), "parser.entity"},
	{regexp.MustCompile(`^unknown anchor '(.*)'`), "parser.anchor"},
	{regexp.MustCompile(`^(?:key|table) (.*?) (?:already exists|is already defined|should be a table)`), "parser.defined"},
	{regexp.MustCompile(`^invalid character ('.+') looking for beginning of object key`), "parser.key-quotes"},
	{regexp.MustCompile(`^invalid character ('.+') after (?:array element|object key:value)`), "parser.comma"},
	{regexp.MustCompile(`^invalid character ('.+') after object key`), "parser.colon"},
	{regexp.MustCompile(`^invalid character ('.+') looking for beginning of value`), "parser.no-value"},
	{regexp.MustCompile(`^invalid character ('.+?') `), "parser.character"},
	{regexp.MustCompile(`expected ('.+?') or ('.+?')`), "parser.expected-either"},
	{regexp.MustCompile(`expected ('.+?')`), "parser.expected"},
	{regexp.MustCompile(`^mapping (?:values|keys) are not allowed`), "parser.mapping"},
	{regexp.MustCompile(`^block sequence entries|^did not find expected key|indent`), "parser.indentation"},
	{regexp.MustCompile(`cannot start any token|^strings must be quoted|^unquoted|at start of value|^expected keyword`), "parser.quotes"},
	{regexp.MustCompile(`^unexpected (?:EOF|end of)|end of (?:stream|input)|(?:un|not )terminated|is incomplete|cannot have new lines`), "parser.unended"},
	{regexp.MustCompile(`expected (?:node content|value)`), "parser.value"},
	{regexp.MustCompile(`^expected newline|expected comment or line break`), "parser.line-end"},
	{regexp.MustCompile(`escape`), "parser.escape"},
	{regexp.MustCompile(`control character|UTF-|illegal character|carriage return`), "parser.control"},
	{regexp.MustCompile(`date|time|hour|minutes|seconds`), "parser.time"},
	{regexp.MustCompile(`number|digit|integer|float`), "parser.number"},
	{regexp.MustCompile(`attribute`), "parser.attribute"},
	{regexp.MustCompile(`name|key`), "parser.name"},
	{regexp.MustCompile(`max.* de(?:ep|pth)`), "parser.deep"},
}

// parserSays keeps the start of a parser's own message as the English.
func parserSays(text string) message.Message {
	text = fmt.Sprintf("%.200s", text)
	for _, words := range parserWords {
		if found := words.pattern.FindStringSubmatch(text); found != nil {
			args := []any{text}
			for _, group := range found[1:] {
				args = append(args, group)
			}
			return message.New(words.code, args...)
		}
	}
	return message.New("parser.other", text)
}
