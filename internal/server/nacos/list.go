package nacos

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/memo"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// GroupSeparator joins a group and a service name.
const GroupSeparator = "@@"

// ServiceKey returns the key that a client means. A name of the form
// group@@name overrides the group.
func ServiceKey(namespace, group, name string) catalog.ServiceKey {
	if prefix, rest, found := strings.Cut(name, GroupSeparator); found && prefix != "" {
		group, name = prefix, rest
	}
	return catalog.ServiceKey{
		Namespace: cmp.Or(namespace, catalog.DefaultNamespace),
		Group:     cmp.Or(group, catalog.DefaultGroup),
		Name:      name,
	}
}

// GroupedName returns a service's name as group@@name.
func GroupedName(key catalog.ServiceKey) string { return key.Group + GroupSeparator + key.Name }

// BareName returns a service's name without its group, as lists of names have it.
func BareName(s catalog.Summary) string { return s.Key.Name }

// Instance returns the registration that a client's instance asks for.
func Instance(i wire.Instance) catalog.Instance {
	return catalog.Instance{
		Place: catalog.Place{Addr: catalog.Addr{IP: i.IP, Port: i.Port}, Cluster: i.ClusterName},
		ID:    i.InstanceID, Weight: i.Weight, Healthy: i.Healthy, Enabled: i.Enabled, Ephemeral: i.Ephemeral,
		Metadata: catalog.NewMetadata(i.Metadata),
	}
}

// A List is one answer or push of a service's instances.
type List struct {
	// Its Clusters are echoed as they came, since SDKs file the list under them.
	naming.List
	HealthyOnly bool
	// Legacy selects the shape of the HTTP API and of UDP pushes, where the name
	// has its group and 1.x clients find the fields they know.
	Legacy bool
}

type hostsKey struct {
	filter catalog.Filter
	legacy bool
}

type encodedHosts struct {
	json      []byte
	protected bool
}

// Append appends the start of the list's JSON object to b. The object goes on
// with hosts, which callers of the same view share, and lacks
// only its closing brace.
func (l List) Append(b []byte) (head, hosts []byte) {
	encoded := memo.Get(&l.Memo, hostsKey{l.filter(), l.Legacy}, l.encodeHosts)
	name := l.Key.Name
	b = append(b, '{')
	if l.Legacy {
		name = GroupedName(l.Key)
		b = append(appendText(b, `"dom":`, name), `,"useSpecifiedURL":false,"env":"","metadata":{},`...)
	}
	b = appendText(b, `"name":`, name)
	b = appendText(b, `,"groupName":`, l.Key.Group)
	b = appendText(b, `,"clusters":`, l.Clusters)
	b = strconv.AppendInt(append(b, `,"cacheMillis":`...), l.CacheTime.Milliseconds(), 10)
	b = strconv.AppendInt(append(b, `,"lastRefTime":`...), l.Millis, 10)
	b = strconv.AppendBool(append(b, `,"reachProtectionThreshold":`...), encoded.protected)
	return append(b, `,"checksum":"","allIPs":false,"valid":true,"hosts":`...), encoded.json
}

// JSON returns the whole list in one piece.
func (l List) JSON() []byte {
	head, hosts := l.Append(make([]byte, 0, 512))
	return append(append(head, hosts...), '}')
}

func (l List) filter() catalog.Filter {
	return catalog.Filter{Clusters: l.Clusters, HealthyOnly: l.HealthyOnly}
}

func (l List) encodeHosts() encodedHosts {
	instances, protected := l.Select(l.filter())
	service, size := GroupedName(l.Key), len("[]")
	for n := range instances {
		size += hostOverhead + 2*len(service) + instances[n].Metadata.Size()*5/4
	}
	b := append(make([]byte, 0, size), '[')
	for n := range instances {
		if n > 0 {
			b = append(b, ',')
		}
		b = (&Host{instances[n], service, l.Legacy}).append(b)
	}
	return encodedHosts{json: append(b, ']'), protected: protected}
}
