package differential

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// volatile names the fields that hold times and ids. Only their form is compared.
var volatile = []string{
	"accessToken", "connectionId", "createTime", "createdTime", "id", "lastModified", "lastModifiedTime",
	"lastRefTime", "lastUpdatedTime", "modifyTime", "requestId", "timestamp", "tokenTtl",
	"Authorization", "Content-Disposition", "Last-Modified",
}

// embedded names the fields that hold JSON as text, with keys in no fixed order.
var embedded = []string{"extInfo", "grayRule"}

// identity names the fields that tell the elements of a list apart.
var identity = []string{
	"dataId", "group", "groupName", "name", "serviceName", "namespace", "namespaceId", "ip", "port", "clusterName",
	"targets", "role", "username", "resource",
}

var (
	isoTime      = regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}[+-]\d\d:\d\d$`)
	bcryptHash   = regexp.MustCompile(`^\$2a\$.*`)
	connectionID = regexp.MustCompile(`\b\d{13}_[\d.]+_\d+\b`)
)

// A mask takes out of an answer what differs from run to run, as the options of
// its request say.
type mask struct {
	names   *strings.Replacer // Puts $id and $ip back.
	ordered bool              // Lists keep their order. Nacos defines none for most.
	mine    bool              // Lists keep only the elements that name this case.
	shape   bool              // All values are volatile, and lists keep one element.
}

func (m mask) answer(a answer) answer {
	a.body = m.value(a.body)
	if a.headers != nil {
		a.headers, _ = m.value(a.headers).(map[string]any)
	}
	return a
}

func (m mask) value(value any) any {
	switch v := value.(type) {
	case map[string]any:
		masked := make(map[string]any, len(v))
		for key, member := range v {
			if text, ok := member.(string); ok && slices.Contains(embedded, key) {
				_ = newDecoder([]byte(text)).Decode(&member) // Other text stays as it is.
			}
			switch {
			case slices.Contains(volatile, key):
				masked[key] = formOf(member)
			case key == "code": // It says whether the request failed.
				masked[key] = member
			default:
				masked[m.names.Replace(key)] = m.value(member)
			}
		}
		return masked
	case []any:
		return m.list(v)
	case string:
		v = connectionID.ReplaceAllLiteralString(m.names.Replace(v), "<connection>")
		value = bcryptHash.ReplaceAllLiteralString(v, "<hash>")
	}
	if m.shape {
		return formOf(value)
	}
	return value
}

func (m mask) list(elements []any) []any {
	masked := []any{}
	for _, element := range elements {
		if element = m.value(element); !m.mine || strings.Contains(compact(element), "$i") {
			masked = append(masked, element)
		}
	}
	if m.shape {
		return masked[:min(1, len(masked))]
	}
	if !m.ordered {
		slices.SortStableFunc(masked, func(a, b any) int { return strings.Compare(sortKey(a), sortKey(b)) })
	}
	return masked
}

func sortKey(element any) string {
	var key []any
	if object, ok := element.(map[string]any); ok {
		for _, name := range identity {
			key = append(key, object[name])
		}
	}
	return compact(key) + compact(element)
}

// formOf returns what a client's parser depends on: a value's type, and whether
// a text is a time in the layout that Java writes.
func formOf(value any) any {
	switch v := value.(type) {
	case json.Number:
		return "<number>"
	case bool:
		return "<bool>"
	case string:
		if isoTime.MatchString(v) {
			return "<time>"
		}
		return "<string>"
	}
	return value
}
