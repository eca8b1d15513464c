package cli

import (
	"cmp"
	"net/netip"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// anywhere is ops.Scope for a command that can span namespaces and groups.
type anywhere struct {
	Namespace string `short:"n" placeholder:"NAME" help:"Namespace (default: public for a service, any for an address)."`
	Group     string `short:"g" placeholder:"NAME" help:"Group (default: DEFAULT_GROUP for a service, any for an address)."`
}

// target selects a service, an address or both. A service may be spelt
// group@@name, as in Nacos's logs.
func (a anywhere) target(service, address string) naming.Target {
	if group, name, ok := strings.Cut(service, "@@"); ok {
		a.Group, service = group, name
	}
	return naming.Target{Namespace: a.Namespace, Group: a.Group, Service: service, Address: address}
}

// serviceOrAddress tells the two apart: an address is an IP, with or without a port.
func serviceOrAddress(word string) (service, address string) {
	_, withPort := netip.ParseAddrPort(word)
	if _, bare := netip.ParseAddr(strings.Trim(word, "[]")); bare == nil || withPort == nil {
		return "", word
	}
	return word, ""
}

// instanceArgs are the arguments [SERVICE] IP[:PORT]. kong wants the optional one last.
type instanceArgs struct {
	First  string `arg:"" name:"service|ip[:port]" help:"The service, or the address to select every service on it."`
	Second string `arg:"" name:"ip[:port]" optional:"" help:"The address, after a service."`
}

func (a instanceArgs) split() (service, address string) {
	if a.Second != "" {
		service = a.First
	}
	return service, cmp.Or(a.Second, a.First)
}

// subjectArgs are the arguments [SERVICE] [IP[:PORT]].
type subjectArgs struct {
	Subject string `arg:"" name:"service|ip[:port]" optional:"" help:"A service, or an address."`
	Address string `arg:"" name:"ip[:port]" optional:"" help:"An address, after a service."`
}

func (a subjectArgs) split() (service, address string) {
	if a.Address == "" {
		return serviceOrAddress(a.Subject)
	}
	return a.Subject, a.Address
}

func serviceName(key catalog.ServiceKey) string {
	return qualified(key.Namespace, key.Group, key.Name)
}

func printPairs(t *terminal, verb string, pairs []naming.Pair) {
	for _, pair := range pairs {
		t.printf("%s %s of %s.", verb, pair.Addr, serviceName(pair.Service))
	}
}
