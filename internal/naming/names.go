package naming

import (
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

// By default an SDK gives no name for its application. One that registers under a
// single name is shown with that. Nothing is decided by such a name.

// A soleName is the name that some registrations have, unless they have several.
type soleName struct {
	name    string
	several bool
}

// add reports whether the name has changed.
func (s *soleName) add(key catalog.ServiceKey, instance catalog.Instance) bool {
	name := key.Name
	if application, _ := instance.Metadata.Lookup("application"); application != "" && len(application) <= maxNameBytes {
		name = application // Dubbo registers each interface as a service.
	}
	if s.several || s.name == name {
		return false
	}
	if s.name != "" {
		name, s.several = "", true
	}
	s.name = name
	return true
}

const maxNameBytes = 128

// nameAfter names a session after what it is about to register. It runs under the registry's lock.
func (c *Session) nameAfter(key catalog.ServiceKey, instance catalog.Instance) {
	changed := c.registers.add(key, instance)
	if changed {
		s := c.registry.subscribers
		s.lock()
		defer s.unlock()
		c.client.Registers = c.registers.name
	}
}

// NameOn returns the name for a number of unnamed processes on a host. It is "" unless
// all unnamed registrations there have one name, and there is one for each process.
func (r *Instances) NameOn(ip string, processes int) string {
	var sole soleName
	r.update(func() {
		for _, key := range r.catalog.ServicesAt(ip) {
			r.ephemeral.EachClaimOn(key, ip, func(c *ephemeral.Claim) {
				if auth.Unnamed(c.Publisher.App) {
					sole.add(key, c.Instance)
					processes--
				}
			})
			if sole.several {
				return
			}
		}
	})
	if processes > 0 {
		return ""
	}
	return sole.name
}

// Named fills in the name of a client without a connection. One that has a
// connection, and registers nothing on it, is not the provider on its host.
func (r *Instances) Named(c auth.Client) auth.Client {
	if c.ConnID == "" && c.Name() == "" {
		c.Registers = r.NameOn(c.IP, 1)
	}
	return c
}
