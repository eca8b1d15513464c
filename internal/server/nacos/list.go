package nacos

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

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

// hostOverhead is about what a host's JSON has beside its metadata and the name of its service.
const hostOverhead = 330

// A Host is an instance as Nacos lists it, with the values derived from its metadata.
// It is written by hand, since each change of a service encodes all its hosts anew.
type Host struct {
	catalog.Instance
	// Service is its group@@name.
	Service string
	// Legacy adds "valid" for 1.x clients; the Go SDK v1 hands that to subscribers.
	Legacy bool
}

// MarshalJSON implements json.Marshaler.
func (h Host) MarshalJSON() ([]byte, error) { return h.append(nil), nil }

// InstanceID returns the ID that its client chose, or else the one that Nacos would make.
func (h *Host) InstanceID() string {
	if h.ID != "" {
		return h.ID
	}
	return h.IP + "#" + strconv.Itoa(h.Port) + "#" + h.Cluster + "#" + h.Service
}

func (h *Host) append(b []byte) []byte {
	timing := h.Timing()
	b = appendText(b, `{"instanceId":`, h.InstanceID())
	b = appendText(b, `,"ip":`, h.IP)
	b = strconv.AppendInt(append(b, `,"port":`...), int64(h.Port), 10)
	b = wire.Double(h.Weight).Append(append(b, `,"weight":`...))
	b = strconv.AppendBool(append(b, `,"healthy":`...), h.Healthy)
	b = strconv.AppendBool(append(b, `,"enabled":`...), h.Enabled)
	b = strconv.AppendBool(append(b, `,"ephemeral":`...), h.Ephemeral)
	b = appendText(b, `,"clusterName":`, h.Cluster)
	b = appendText(b, `,"serviceName":`, h.Service)
	b = h.Metadata.AppendJSON(append(b, `,"metadata":`...))
	b = strconv.AppendInt(append(b, `,"instanceHeartBeatInterval":`...), timing.Interval.Milliseconds(), 10)
	b = strconv.AppendInt(append(b, `,"instanceHeartBeatTimeOut":`...), timing.Unhealthy.Milliseconds(), 10)
	b = strconv.AppendInt(append(b, `,"ipDeleteTimeout":`...), timing.Remove.Milliseconds(), 10)
	scheme := h.Metadata.Get("preserved.instance.id.generator")
	if h.Metadata.IsZero() {
		scheme = "simple"
	}
	if scheme != "" {
		b = appendText(b, `,"instanceIdGenerator":`, scheme)
	}
	if h.Legacy {
		b = strconv.AppendBool(append(b, `,"valid":`...), h.Healthy)
	}
	return append(b, '}')
}

// appendText appends some JSON, and then value as a string.
func appendText(b []byte, before, value string) []byte {
	b, _ = jsontext.AppendQuote(append(b, before...), value) // Its one error, bad UTF-8, still gives valid JSON.
	return b
}
