package syntax

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/ianaindex"

	"github.com/rollcall-registry/rollcall/internal/base/message"
)

// deepestXML is far beyond any config, and bounds the decoder's stack.
const deepestXML = 10_000

var (
	xmlDeclaration = regexp.MustCompile(`^<\?xml\s+version\s*=\s*("1\.[01]"|'1\.[01]')` +
		`(?:\s+encoding\s*=\s*(?:"([\w.-]+)"|'([\w.-]+)'))?(?:\s+standalone\s*=\s*(?:"yes"|"no"|'yes'|'no'))?\s*\?>`)
	entityDeclaration = regexp.MustCompile(`<!ENTITY\s+([^\s%]+)`)
	entityReference   = regexp.MustCompile(`&([\w.-]+);`)
	externalDTD       = regexp.MustCompile(`^DOCTYPE\s+\S+\s+(?:SYSTEM|PUBLIC)\s`)
	severalColons     = regexp.MustCompile(`:[\w.:-]*:`)
	attributeValue    = regexp.MustCompile(`"[^"]*"|'[^']*'`)
)

// An xmlReader adds to the checks of encoding/xml those that the JDK makes too.
type xmlReader struct {
	*xml.Decoder
	text         string
	depth, roots int
	hasDoctype   bool
}

func checkXML(text string) *Problem {
	// The decoder knows neither version 1.1 nor other encodings, so it never sees the declaration.
	declaration := xmlDeclaration.FindStringSubmatch(text)
	// Nor does it take two colons in a name, which the JDK does when it is not asked for namespaces.
	body := severalColons.ReplaceAllStringFunc(text, func(name string) string { return ":" + strings.ReplaceAll(name[1:], ":", "_") })
	if declaration != nil {
		body = strings.Repeat(" ", len(declaration[0])) + body[len(declaration[0]):]
	}
	r := xmlReader{Decoder: xml.NewDecoder(strings.NewReader(body)), text: text}
	r.Entity = map[string]string{}
	if mistake := r.read(); mistake != nil || declaration == nil {
		return mistake
	}
	if name := declaration[2] + declaration[3]; name != "" && !readsAsUTF8(name, text) {
		return at(text, strings.Index(text, name), message.New("syntax.xml-encoding", name)).asWarning()
	}
	return nil
}

func readsAsUTF8(name, text string) bool {
	declared, err := ianaindex.IANA.Encoding(name)
	if err != nil || declared == nil {
		return false
	}
	read, err := declared.NewDecoder().String(text)
	return err == nil && read == text
}

func (r *xmlReader) read() *Problem {
	for {
		start := int(r.InputOffset())
		token, err := r.Token()
		if mistake, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return at(r.text, int(r.InputOffset())-1, parserSays(mistake.Msg))
		}
		switch {
		case errors.Is(err, io.EOF) && r.roots == 0:
			return at(r.text, start, message.New("syntax.xml-no-root"))
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return at(r.text, start, parserSays(err.Error()))
		}
		mistake := r.take(token, r.text[start:r.InputOffset()])
		if !mistake.IsZero() {
			return at(r.text, start, mistake)
		}
	}
}

// take returns what is wrong with a token, which stands in the text as source.
func (r *xmlReader) take(token xml.Token, source string) (mistake message.Message) {
	switch token := token.(type) {
	case xml.StartElement:
		return r.open(token, source)
	case xml.EndElement:
		r.depth--
	case xml.CharData:
		if r.depth == 0 && strings.Trim(string(token), whitespace) != "" {
			return message.New("syntax.xml-stray-text")
		}
	case xml.ProcInst:
		if strings.EqualFold(token.Target, "xml") {
			return message.New("syntax.xml-declaration")
		}
		if after := source[len("<?")+len(token.Target):]; after != "?>" && strings.TrimLeft(after, whitespace) == after {
			return message.New("syntax.xml-instruction")
		}
	case xml.Comment:
		if bytes.ContainsFunc(token, func(r rune) bool { return r < ' ' && !strings.ContainsRune(whitespace, r) }) {
			return message.New("syntax.xml-comment")
		}
	case xml.Directive:
		if r.roots > 0 || r.hasDoctype || !strings.HasPrefix(source, "<!DOCTYPE") {
			return message.New("syntax.xml-directive")
		}
		r.hasDoctype = true
		entities := entityDeclaration.FindAllStringSubmatch(string(token), -1)
		if externalDTD.Match(token) { // It may declare any.
			entities = entityReference.FindAllStringSubmatch(r.text, -1)
		}
		for _, entity := range entities {
			r.Entity[entity[1]] = ""
		}
	}
	return mistake
}

func (r *xmlReader) open(element xml.StartElement, source string) (mistake message.Message) {
	r.depth++
	if r.depth == 1 {
		r.roots++
	}
	switch {
	case r.roots > 1:
		return message.New("syntax.xml-second-root")
	case r.depth > deepestXML:
		return message.New("syntax.xml-too-deep", deepestXML)
	}
	seen := make(map[xml.Name]bool, len(element.Attr))
	for _, attribute := range element.Attr {
		if seen[attribute.Name] {
			return message.New("syntax.xml-attribute-twice", attribute.Name.Local)
		}
		seen[attribute.Name] = true
	}
	for _, value := range attributeValue.FindAllStringIndex(source, -1) {
		if strings.IndexByte(whitespace+"/>", source[value[1]]) < 0 {
			return message.New("syntax.xml-attribute-space")
		}
	}
	return mistake
}
