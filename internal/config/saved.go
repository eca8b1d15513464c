package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// Records visits every stored record, such as those of a backup, from the first. Only a nil result says that they were sound.
type Records func(visit func(bucket, key string, value []byte) error) error

// Saved is one namespace as some records have it, without content.
type Saved struct {
	NamespaceInfo
	// All are its configs, in key order.
	All []*Config
}

// ReadSaved finds a namespace in records, or fails with ErrNoNamespace.
func ReadSaved(records Records, id string) (saved Saved, err error) {
	known := holdings{}
	known.of(DefaultNamespace)
	err = records(func(bucket, key string, value []byte) (err error) {
		switch bucket {
		case string(namespaces):
			known.of(key).Implicit = false
			return durable.Unmarshal(value, &known.of(key).Namespace)
		case string(heads):
			namespace, _, _ := strings.Cut(key, "/")
			known.of(namespace)
			if namespace == id {
				var h head
				err = durable.Unmarshal(value, &h)
				saved.All = append(saved.All, &h.Config)
			}
		}
		return err
	})
	if err != nil {
		return saved, err
	}
	saved.All = slices.DeleteFunc(saved.All, func(c *Config) bool { return !c.exists() })
	slices.SortFunc(saved.All, func(a, b *Config) int { return a.Compare(b.Key) })
	var list []NamespaceInfo
	for _, id := range slices.Sorted(maps.Keys(known)) {
		list = append(list, *known[id])
	}
	saved.NamespaceInfo, err = FindNamespace(id, list)
	return saved, err
}

// ReadSavedContent visits the main versions of some configs that ReadSaved found, each held against its digest.
func ReadSavedContent(records Records, configs []*Config, visit func(*Config, Document) error) error {
	wanted := map[string]*Config{}
	for _, c := range configs {
		if c.Main != nil {
			wanted[ordinal(c.Main.ID)] = c
		}
	}
	err := records(func(bucket, key string, value []byte) error {
		c := wanted[key]
		if bucket != contents || c == nil || MD5(value) != c.Main.MD5 {
			return nil
		}
		delete(wanted, key)
		return visit(c, decrypted(*c.Main, value))
	})
	if err == nil && len(wanted) > 0 {
		return fault.New(fault.Invalid, "archive.backup-lacks-content", wanted[slices.Min(slices.Collect(maps.Keys(wanted)))].Key)
	}
	return err
}

// Creatable reports whether a namespace is not on the list, and if so what keeps an operator from creating it.
func (n *Namespaces) Creatable(ns Namespace) (absent bool, err error) {
	return view(n.store, func(r durable.Reader) (bool, error) {
		if ns.ID == DefaultNamespace || r.Get(string(namespaces), ns.ID) != nil {
			return false, nil
		}
		return true, cmp.Or(ns.validate(), NamespaceGuard{OwnName: true}.check(r, ns))
	})
}
