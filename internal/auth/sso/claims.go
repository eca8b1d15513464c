package sso

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Claims are what a token says.
type Claims map[string]any

// claimsOf keeps numbers as they were written, since an ID may be too long for a float.
func claimsOf(source interface{ Claims(any) error }) (claims Claims, err error) {
	var raw json.RawMessage
	if err := source.Claims(&raw); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	err = decoder.Decode(&claims)
	return claims, err
}

// Values returns a claim as text: one value, or those of a list. A dot in the path leads
// into an object, unless it is part of a name, as the first is in kubernetes.io.namespace.
func (c Claims) Values(path string) []string {
	if value, found := c[path]; found {
		return texts(value)
	}
	for i, r := range path {
		if inner, ok := c[path[:i]].(map[string]any); ok && r == '.' {
			return Claims(inner).Values(path[i+1:])
		}
	}
	return nil
}

func texts(value any) (all []string) {
	switch value := value.(type) {
	case string, bool, json.Number:
		return []string{fmt.Sprint(value)}
	case []any:
		for _, item := range value {
			all = append(all, texts(item)...)
		}
	}
	return all
}
