package naming

import (
	"cmp"
	"net"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// ResourceOf names a service as rights do.
func ResourceOf(key catalog.ServiceKey) auth.Resource {
	return auth.Resource{Area: auth.Naming, Namespace: key.Namespace, Group: key.Group, Name: key.Name}
}

// ReadableBy allows the services that a user may read.
func ReadableBy(who auth.Principal) Allowed {
	return func(key catalog.ServiceKey) bool { return who.Can(auth.Read, ResourceOf(key)) }
}

// Target selects instances by service, by address, or by both.
type Target struct {
	Namespace string `query:"namespace" doc:"With a service the default is public; otherwise any."`
	Group     string `query:"group" doc:"With a service the default is DEFAULT_GROUP; otherwise any."`
	Service   string `query:"service"`
	Address   string `query:"address" doc:"An ip:port, or an ip for any port."`
}

// Key is the service that the target names, if it names one.
func (t Target) Key() catalog.ServiceKey {
	return catalog.ServiceKey{
		Namespace: cmp.Or(t.Namespace, catalog.DefaultNamespace), Group: cmp.Or(t.Group, catalog.DefaultGroup), Name: t.Service,
	}
}

// HasService reports whether the target may select instances of a service.
func (t Target) HasService(key catalog.ServiceKey) bool {
	if t.Service != "" {
		return key == t.Key()
	}
	return browse.AnyOr(t.Namespace, key.Namespace) && browse.AnyOr(t.Group, key.Group)
}

// HasAddr reports whether the target may select instances at an address.
func (t Target) HasAddr(addr catalog.Addr) bool {
	return t.Address == "" || timeline.OnAddress(addr.String(), t.Address)
}

// Has reports whether the target selects an instance.
func (t Target) Has(p Pair) bool { return t.HasService(p.Service) && t.HasAddr(p.Addr) }

// ServicesIn returns the services that the target may have instances in.
func (t Target) ServicesIn(registry *Service) []catalog.ServiceKey {
	if t.Service != "" {
		return []catalog.ServiceKey{t.Key()}
	}
	ip, _, err := net.SplitHostPort(t.Address)
	if err != nil {
		ip = strings.Trim(t.Address, "[]")
	}
	return slices.DeleteFunc(registry.Instances.ServicesAt(ip), func(key catalog.ServiceKey) bool { return !t.HasService(key) })
}

// Worded implements message.Source.
func (t Target) Worded() message.Message {
	switch {
	case t.Service == "":
		return message.Verbatim(t.Address)
	case t.Address == "":
		return message.Verbatim(t.Key().String())
	default:
		return message.New("target.address-of", t.Address, t.Key())
	}
}
