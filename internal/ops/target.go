package ops

import (
	"cmp"
	"net"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Target selects instances by service, by address, or by both. Beside a
// Service, a blank Namespace or Group is the default one; otherwise it is any.
type Target struct {
	Namespace, Group, Service string
	// Address is an ip:port, or an ip for any port.
	Address string
}

func (t Target) key() catalog.ServiceKey {
	return catalog.ServiceKey{
		Namespace: cmp.Or(t.Namespace, catalog.DefaultNamespace), Group: cmp.Or(t.Group, catalog.DefaultGroup), Name: t.Service,
	}
}

func (t Target) ip() string {
	if ip, _, err := net.SplitHostPort(t.Address); err == nil {
		return ip
	}
	return strings.Trim(t.Address, "[]")
}

func (t Target) hasService(key catalog.ServiceKey) bool {
	if t.Service != "" {
		return key == t.key()
	}
	return cmp.Or(t.Namespace, key.Namespace) == key.Namespace && cmp.Or(t.Group, key.Group) == key.Group
}

func (t Target) hasAddr(addr catalog.Addr) bool {
	return t.Address == "" || timeline.OnAddress(addr.String(), t.Address)
}

func (t Target) has(p naming.Pair) bool { return t.hasService(p.Service) && t.hasAddr(p.Addr) }

func (t Target) filter() timeline.Filter {
	if t.Service != "" {
		t.Namespace, t.Group = t.key().Namespace, t.key().Group
	}
	return timeline.Filter{Namespace: t.Namespace, Group: t.Group, Service: t.Service, Address: t.Address}
}

func (t Target) String() string {
	switch {
	case t.Service == "":
		return t.Address
	case t.Address == "":
		return t.key().String()
	default:
		return t.Address + " of " + t.key().String()
	}
}

// servicesOf returns the services that a target may have instances in.
func (n *Naming) servicesOf(t Target) []catalog.ServiceKey {
	if t.Service != "" {
		return []catalog.ServiceKey{t.key()}
	}
	var keys []catalog.ServiceKey
	for _, key := range n.service.ServicesAt(t.ip()) {
		if t.hasService(key) {
			keys = append(keys, key)
		}
	}
	return keys
}
