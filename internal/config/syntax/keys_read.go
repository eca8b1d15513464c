package syntax

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v4"
)

// deepestKey is far beyond any config, and bounds the stack.
const deepestKey = 10_000

var keyReaders = map[string]func(root *key, text string) bool{
	"yaml": readYAMLKeys, "json": readJSONKeys, "toml": readTOMLKeys, "properties": readPropertyKeys,
}

func readKeys(kind, content string) (root *key, ok bool) {
	content = strings.TrimPrefix(content, "\ufeff")
	root = &key{}
	if keyReaders[kind](root, content) {
		return root, true
	}
	root = &key{}
	return root, strings.Contains(content, "${") && keyReaders[kind](root, quotePlaceholders(content))
}

var barePlaceholder = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"?|\$\{(?:[^{}"\n]|\{[^{}"\n]*\})*\}`)

// quotePlaceholders makes a value of each placeholder that stands outside quotes.
func quotePlaceholders(text string) string {
	return barePlaceholder.ReplaceAllStringFunc(text, func(found string) string {
		if found[0] == '"' {
			return found
		}
		return `"${}"`
	})
}

func typeOfText(text string) valueType {
	if strings.HasPrefix(text, "${") && strings.HasSuffix(text, "}") {
		return placeholder
	}
	return textValue
}

func index(i int) string { return "[" + strconv.Itoa(i) + "]" }

func readJSONKeys(root *key, text string) bool {
	if strings.Contains(text, "//") || strings.Contains(text, "/*") {
		text = stringOrComment.ReplaceAllStringFunc(text, blankComment)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	err := decoder.Decode(&value)
	root.take(value)
	return err == nil
}

func readTOMLKeys(root *key, text string) bool {
	var value map[string]any
	if checkTOML(text) != nil || toml.Unmarshal([]byte(text), &value) != nil {
		return false
	}
	root.take(value)
	return true
}

// take adds a decoded value.
func (k *key) take(value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			k.at(name).take(value[name])
		}
	case []any:
		k.set(listValue)
		for i, element := range value {
			k.child(index(i)).take(element)
		}
	case nil:
		k.set(emptyValue)
	case bool:
		k.set(booleanValue)
	case json.Number, int64, float64:
		k.set(numberValue)
	case string:
		k.set(typeOfText(value))
	default:
		k.set(textValue)
	}
}

// A yamlKeys follows aliases for as long as its budget lasts, since a few can stand for billions of keys.
type yamlKeys struct{ budget int }

func readYAMLKeys(root *key, text string) bool {
	y := yamlKeys{budget: 100_000 + 8*len(text)}
	mistake := parseYAML(strings.ReplaceAll(text, "%YAML 1.2", "%YAML 1.1"), func(document *yaml.Node) *Problem {
		for _, n := range document.Content {
			y.take(root, n, 0)
		}
		return nil
	})
	return mistake == nil && y.budget > 0
}

func (y *yamlKeys) spend(n *yaml.Node, depth int) bool {
	y.budget -= 1 + len(n.Value)/16
	if depth > deepestKey {
		y.budget = 0
	}
	return y.budget > 0
}

func (y *yamlKeys) take(k *key, n *yaml.Node, depth int) {
	n = cmp.Or(n.Alias, n)
	switch {
	case !y.spend(n, depth):
	case n.Kind == yaml.MappingNode:
		y.merge(k, n, map[string]bool{}, depth)
	case n.Kind == yaml.SequenceNode:
		k.set(listValue)
		for i, element := range n.Content {
			y.take(k.child(index(i)), element, depth+1)
		}
	default:
		k.set(typeOfScalar(n))
	}
}

// merge adds the keys of a mapping that are not taken yet: its own, and then those that << brings.
func (y *yamlKeys) merge(k *key, n *yaml.Node, taken map[string]bool, depth int) {
	var merged []*yaml.Node
	n = cmp.Or(n.Alias, n)
	if n.Kind == yaml.SequenceNode {
		merged = n.Content
	}
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content) && y.spend(cmp.Or(n.Content[i].Alias, n.Content[i]), depth); i += 2 {
		name := cmp.Or(n.Content[i].Alias, n.Content[i])
		if isPlain(name) && name.Value == "<<" {
			merged = append(merged, n.Content[i+1])
		} else if !taken[name.Value] {
			taken[name.Value] = true
			y.take(k.at(name.Value), n.Content[i+1], depth+1)
		}
	}
	for i := 0; i < len(merged) && y.spend(merged[i], depth); i++ {
		y.merge(k, merged[i], taken, depth+1)
	}
}

func typeOfScalar(n *yaml.Node) valueType {
	switch meaningOf(n)[0] {
	case "!!null":
		return emptyValue
	case "!!bool":
		return booleanValue
	case "!!int", "!!float":
		return numberValue
	}
	return typeOfText(n.Value)
}

var (
	propertyLine   = regexp.MustCompile(`[#!][^\r\n]*|((?:[^\s:=\\]|\\(?:\r\n?|\n)[ \t\f]*|\\.)+)[ \t\f]*[:=]?((?:[^\r\n\\]|\\\r\n|\\(?s:.))*)`)
	propertyEscape = regexp.MustCompile(`\\(?:\r\n?|\n)[ \t\f]*|\\u[0-9a-fA-F]{4}|\\.`)
	decimal        = regexp.MustCompile(`^[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?$|^0[xX][0-9a-fA-F]+$`)
)

func readPropertyKeys(root *key, text string) bool {
	if strings.Contains(text, "PRIVATE KEY") { // Each line of one that was pasted in would be shown as a key.
		text = privateKey.ReplaceAllString(text, "-----END")
	}
	for _, line := range propertyLine.FindAllStringSubmatch(text, -1) {
		if strings.Count(line[1], ".")+strings.Count(line[1], "[") > deepestKey {
			return false
		}
		if line[1] != "" {
			root.at(unescapeProperty(line[1])).set(typeOfProperty(strings.TrimSpace(unescapeProperty(line[2]))))
		}
	}
	return true
}

func unescapeProperty(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	return propertyEscape.ReplaceAllStringFunc(text, func(escape string) string {
		if escape[1] == '\r' || escape[1] == '\n' {
			return ""
		}
		if code, err := strconv.ParseUint(escape[2:], 16, 16); err == nil {
			return string(rune(code))
		}
		return escape[1:]
	})
}

func typeOfProperty(value string) valueType {
	switch strings.ToLower(value) {
	case "":
		return emptyValue
	case "true", "false", "yes", "no", "on", "off":
		return booleanValue
	}
	if decimal.MatchString(value) {
		return numberValue
	}
	return typeOfText(value)
}
