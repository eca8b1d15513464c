package syntax

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/clip"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// What ChangedKeys returns at most.
const (
	mostChangedKeys = 100
	longestKeyName  = 200
)

// A valueType is what a value reads as.
type valueType uint8

const (
	absent valueType = iota
	emptyValue
	textValue
	numberValue
	booleanValue
	listValue
	mapValue
	placeholder // It may become any type.
)

func (t valueType) String() string {
	return [...]string{"", "empty", "text", "number", "boolean", "list", "map", "text"}[t]
}

// ChangedKeys names the keys of a YAML, JSON, TOML or properties config that change
// their type, and then those that vanish, as Spring spells them. The types are text,
// number, boolean, list, map and empty, and To is blank for a key that vanishes.
// Content with a mistake has no keys. After the first hundred, one change without
// types counts the rest in its name.
func ChangedKeys(kind, before, after string) []plan.Change {
	if keyReaders[kind] == nil || before == "" || before == after {
		return nil
	}
	old, ok := readKeys(kind, before)
	if !ok {
		return nil
	}
	now, ok := readKeys(kind, after)
	if !ok {
		if problem := Check(kind, after); problem == nil || problem.Warning {
			return nil // Its readers load it, and what they find is unknown.
		}
		now = &key{}
	}
	var c keyComparison
	c.compare(old, now, false)
	found := slices.Concat(c.retyped, c.vanished)
	var changes []plan.Change
	for _, change := range found[:min(len(found), mostChangedKeys)] {
		changes = append(changes, plan.Change{Name: change.key.first.String(), From: change.from.String(), To: change.to.String()})
	}
	if rest := len(found) - len(changes); rest > 0 {
		changes = append(changes, plan.Change{Name: fmt.Sprintf("… +%d", rest)})
	}
	return changes
}

// A key is one step of a dotted name. The elements of a list share one key, so that
// adding, removing or moving one changes nothing. So do a file's documents.
type key struct {
	// first and latest are the names by which it was reached.
	first, latest *keyName
	children      []*key
	byStep        map[string]*key
	// types are those of all the values that were given, the one that wins last.
	types []valueType
}

// A keyName is a step, such as limit or [2], after those that lead to it.
type keyName struct {
	parent *keyName
	step   string
}

const anyIndex = "[]"

func identity(step string) string {
	if len(step) > 2 && step[0] == '[' && strings.Trim(step[1:], "0123456789") == "]" {
		return anyIndex
	}
	return step
}

// at returns the key that a dotted name leads to.
func (k *key) at(name string) *key {
	for name != "" {
		end := len(name)
		if next := strings.IndexAny(name[1:], ".["); next >= 0 {
			end = next + 1
		}
		k = k.child(name[:end])
		name = strings.TrimPrefix(name[end:], ".")
	}
	return k
}

func (k *key) child(step string) *key {
	id := identity(step)
	if k.byStep == nil {
		k.byStep = map[string]*key{}
	}
	name := &keyName{k.latest, step}
	if k.byStep[id] == nil {
		k.byStep[id] = &key{first: name}
		k.children = append(k.children, k.byStep[id])
	}
	k.byStep[id].latest = name
	return k.byStep[id]
}

func (k *key) set(t valueType) {
	k.types = append(slices.DeleteFunc(k.types, func(had valueType) bool { return had == t }), t)
}

func (k *key) valueType() valueType {
	switch {
	case k == nil:
		return absent
	case len(k.types) > 0:
		return k.types[len(k.types)-1]
	case k.byStep[anyIndex] != nil:
		return listValue
	default:
		return mapValue
	}
}

func (k *keyName) String() string {
	name := ""
	for ; k != nil && len(name) <= longestKeyName; k = k.parent {
		if name != "" && name[0] != '[' {
			name = "." + name
		}
		name = clip.End(k.step, longestKeyName+1) + name
	}
	if len(name) > longestKeyName {
		return "…" + clip.End(name, longestKeyName)
	}
	return name
}

type keyChange struct {
	key      *key
	from, to valueType
}

type keyComparison struct{ retyped, vanished []keyChange }

func (c *keyComparison) compare(old, now *key, inList bool) {
	for _, was := range old.children {
		id := identity(was.first.step)
		is := now.byStep[id]
		from, to := was.valueType(), newType(was, is, inList || id == anyIndex)
		switch {
		case to == placeholder:
		case to == absent && (len(was.types) > 0 || from == listValue):
			c.vanished = append(c.vanished, keyChange{was, from, to})
			if from != listValue {
				c.compare(was, &key{}, inList)
			}
		case to == absent || from == to || from == emptyValue || from == placeholder:
			c.compare(was, cmp.Or(is, &key{}), inList || id == anyIndex)
		default:
			c.retyped = append(c.retyped, keyChange{was, from, to})
		}
	}
}

// newType is the type that a key has now. Where it has several values, that is one
// which none had before, if there is such a one.
func newType(was, is *key, inList bool) valueType {
	if is == nil || len(is.types) == 0 || len(was.types) == 0 {
		return is.valueType()
	}
	for _, t := range is.types {
		if t != placeholder && !slices.Contains(was.types, t) {
			return t
		}
	}
	if inList {
		return was.valueType()
	}
	return is.valueType()
}
