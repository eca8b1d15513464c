package nacos

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollcall-registry/rollcall/internal/nacos/wire"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/registry"
)

// GroupSeparator joins a group and a service name.
const GroupSeparator = "@@"

// ServiceKey returns the key that a client means. A name of the form
// group@@name overrides the group.
func ServiceKey(namespace, group, name string) registry.ServiceKey {
	if prefix, rest, found := strings.Cut(name, GroupSeparator); found && prefix != "" {
		group, name = prefix, rest
	}
	return registry.ServiceKey{
		Namespace: cmp.Or(namespace, registry.DefaultNamespace),
		Group:     cmp.Or(group, registry.DefaultGroup),
		Name:      name,
	}
}

// GroupedName returns a service's name as group@@name.
func GroupedName(key registry.ServiceKey) string { return key.Group + GroupSeparator + key.Name }

// BareName returns a service's name without its group, as lists of names have it.
func BareName(s registry.Summary) string { return s.Key.Name }

// Instance returns the registration that a client's instance asks for.
func Instance(i wire.Instance) registry.Instance {
	return registry.Instance{
		Place: registry.Place{Addr: registry.Addr{IP: i.IP, Port: i.Port}, Cluster: i.ClusterName},
		ID:    i.InstanceID, Weight: i.Weight, Healthy: i.Healthy, Enabled: i.Enabled, Ephemeral: i.Ephemeral,
		Metadata: registry.NewMetadata(i.Metadata),
	}
}

// A Host is an instance as Nacos lists it, with the values derived from its metadata.
type Host struct {
	InstanceID       string            `json:"instanceId"`
	IP               string            `json:"ip"`
	Port             int               `json:"port"`
	Weight           wire.Double       `json:"weight"`
	Healthy          bool              `json:"healthy"`
	Enabled          bool              `json:"enabled"`
	Ephemeral        bool              `json:"ephemeral"`
	ClusterName      string            `json:"clusterName"`
	ServiceName      string            `json:"serviceName"`
	Metadata         registry.Metadata `json:"metadata"`
	HeartBeatMillis  int64             `json:"instanceHeartBeatInterval"`
	UnhealthyMillis  int64             `json:"instanceHeartBeatTimeOut"`
	DeleteMillis     int64             `json:"ipDeleteTimeout"`
	InstanceIDScheme string            `json:"instanceIdGenerator,omitempty"`
	// Valid repeats Healthy for 1.x clients; the Go SDK v1 hands it to subscribers.
	Valid *bool `json:"valid,omitzero"`
}

// NewHost returns how an instance of a service is listed.
func NewHost(key registry.ServiceKey, i registry.Instance) Host {
	service, timing := GroupedName(key), i.Timing()
	h := Host{
		InstanceID: i.ID, IP: i.IP, Port: i.Port, Weight: wire.Double(i.Weight), Healthy: i.Healthy, Enabled: i.Enabled,
		Ephemeral: i.Ephemeral, ClusterName: i.Cluster, ServiceName: service, Metadata: i.Metadata,
		HeartBeatMillis: timing.Interval.Milliseconds(), UnhealthyMillis: timing.Unhealthy.Milliseconds(),
		DeleteMillis: timing.Remove.Milliseconds(), InstanceIDScheme: i.Metadata.Get("preserved.instance.id.generator"),
	}
	if h.InstanceID == "" {
		h.InstanceID = i.IP + "#" + strconv.Itoa(i.Port) + "#" + i.Cluster + "#" + service
	}
	if i.Metadata.IsZero() {
		h.InstanceIDScheme = "simple"
	}
	return h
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
	filter registry.Filter
	legacy bool
}

type encodedHosts struct {
	json      []byte
	protected bool
}

// Append appends the start of the list's JSON object to b. The object goes on
// with hosts, which all callers share for as long as the view stands, and lacks
// only its closing brace.
func (l List) Append(b []byte) (head, hosts []byte) {
	encoded := registry.Memo(l.View, hostsKey{l.filter(), l.Legacy}, l.encodeHosts)
	name := l.Key.Name
	b = append(b, '{')
	if l.Legacy {
		name = GroupedName(l.Key)
		b = append(appendMember(b, "dom", name), `"useSpecifiedURL":false,"env":"","metadata":{},`...)
	}
	b = appendMember(b, "name", name)
	b = appendMember(b, "groupName", l.Key.Group)
	b = appendMember(b, "clusters", l.Clusters)
	b = strconv.AppendInt(append(b, `"cacheMillis":`...), l.CacheTime.Milliseconds(), 10)
	b = strconv.AppendInt(append(b, `,"lastRefTime":`...), l.Millis, 10)
	b = strconv.AppendBool(append(b, `,"reachProtectionThreshold":`...), encoded.protected)
	return append(b, `,"checksum":"","allIPs":false,"valid":true,"hosts":`...), encoded.json
}

// JSON returns the whole list in one piece.
func (l List) JSON() []byte {
	head, hosts := l.Append(make([]byte, 0, 512))
	return append(append(head, hosts...), '}')
}

func (l List) filter() registry.Filter {
	return registry.Filter{Clusters: l.Clusters, HealthyOnly: l.HealthyOnly}
}

func (l List) encodeHosts() encodedHosts {
	instances, protected := l.Select(l.filter())
	hosts := make([]Host, len(instances))
	for n, i := range instances {
		hosts[n] = NewHost(l.Key, i)
		if l.Legacy {
			hosts[n].Valid = &hosts[n].Healthy
		}
	}
	return encodedHosts{json: wire.MustMarshal(hosts), protected: protected}
}

func appendMember(b []byte, name, value string) []byte {
	b = append(append(append(b, '"'), name...), `":`...)
	b, _ = jsontext.AppendQuote(b, value) // Its one error, bad UTF-8, still gives valid JSON.
	return append(b, ',')
}
