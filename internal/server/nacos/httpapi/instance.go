package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/push"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// Codes in the answer to a beat.
const (
	beatAccepted = 10200
	beatUnknown  = 20404 // The Java SDK registers again.
)

func (r *request) service() catalog.ServiceKey {
	r.named = nacos.ServiceKey(r.text("namespaceId"), r.text("groupName"), r.required("serviceName"))
	if r.dialect == v1Naming && strings.HasPrefix(r.named.Name, nacos.GroupSeparator) {
		r.fail(errNoGroup)
	}
	return r.named
}

func (r *request) cluster() string {
	return cmp.Or(r.text("clusterName", "cluster"), catalog.DefaultCluster)
}

func (r *request) place() catalog.Place {
	return catalog.Place{Addr: catalog.Addr{IP: r.required("ip"), Port: r.requiredInteger("port")}, Cluster: r.cluster()}
}

func (r *request) weight() float64 {
	weight := r.number(1, "weight")
	if weight < 0 || weight > catalog.MaxWeight {
		r.fail(nacos.Errorf(catalog.ErrBadWeight, "instance format invalid: The weights range from 0.0 to 10000.0"))
	}
	return weight
}

func (r *request) metadata() map[string]string {
	metadata, err := parseMetadata(r.text("metadata"))
	r.fail(err)
	return metadata
}

// parseMetadata reads a JSON object or a list such as k1=v1,k2=v2.
func parseMetadata(text string) (map[string]string, error) {
	var metadata wire.StringMap
	if text == "" || wire.Unmarshal([]byte(text), &metadata) == nil {
		return metadata, nil
	}
	metadata = wire.StringMap{}
	for pair := range strings.SplitSeq(strings.TrimRight(text, ","), ",") {
		key, value, _ := strings.Cut(pair, "=")
		if value == "" || strings.Contains(value, "=") {
			return nil, nacos.Errorf(errBadMetadata, "metadata format incorrect:%.256s", text)
		}
		metadata[key] = value
	}
	return metadata, nil
}

// registerOrBeat takes heartBeat in any spelling, such as Python's True: a beat
// mistaken for a registration would wipe the instance's weight and metadata.
func registerOrBeat(r *request) (any, error) {
	if r.flag(false, "heartBeat") || r.text("heartBeat") == "1" {
		return beatV3(r)
	}
	return registerInstance(r)
}

func registerInstance(r *request) (any, error) {
	key, instance := r.service(), catalog.Instance{
		Place: r.place(), Weight: r.weight(), Metadata: catalog.NewMetadata(r.metadata()),
		Healthy: r.flag(true, "healthy"), Enabled: r.flag(true, "enabled", "enable"), Ephemeral: r.ephemeral(),
	}
	return "ok", change(r, ops.Register, ops.ServiceInstance{ServiceKey: key, Instance: instance})
}

func deregisterInstance(r *request) (any, error) {
	return "ok", change(r, ops.Deregister, ops.ServiceAddress{ServiceKey: r.service(), Addr: r.place().Addr, Ephemeral: r.ephemeral()})
}

// A looseNumber may come quoted: the Node SDK sends what the application gave it.
type looseNumber float64

func (n *looseNumber) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	value, err := strconv.ParseFloat(strings.Trim(string(text), `"`), 64)
	*n = looseNumber(value)
	return err
}

func beat(r *request) (any, error) {
	var described struct {
		IP       string         `json:"ip"`
		Port     looseNumber    `json:"port"`
		Cluster  string         `json:"cluster"`
		Weight   looseNumber    `json:"weight"`
		Metadata wire.StringMap `json:"metadata"`
	}
	key, addr := r.service(), catalog.Addr{IP: r.text("ip"), Port: r.integer(0, "port")}
	var full *catalog.Instance
	given := r.json("beat", &described)
	if given {
		addr = catalog.Addr{IP: described.IP, Port: int(described.Port)}
		full = &catalog.Instance{
			Place: catalog.Place{Cluster: cmp.Or(described.Cluster, r.cluster())}, Weight: float64(described.Weight), Metadata: catalog.NewMetadata(described.Metadata),
		}
	}
	taken, err := do(r, ops.Beat, ops.Heartbeat{ServiceKey: key, Addr: addr, Full: full})
	switches := r.ops.Switches()
	answer := struct {
		Interval int64 `json:"clientBeatInterval"`
		Code     int   `json:"code"`
		Light    bool  `json:"lightBeatEnabled"`
	}{cmp.Or(taken.Interval, switches.BeatInterval).Milliseconds(), beatAccepted, switches.LightBeats}
	if !taken.Known {
		answer.Code = beatUnknown
	}
	return bare(answer), err
}

// beatV3 is a light beat, which v3 sends as a registration with heartBeat=true.
func beatV3(r *request) (any, error) {
	taken, err := do(r, ops.Beat, ops.Heartbeat{ServiceKey: r.service(), Addr: r.place().Addr})
	if !taken.Known {
		return bare(result{Code: 21003, Message: new("instance not found")}), err
	}
	return "ok", err
}

func listInstances(r *request) (any, error) {
	clusters, ip, port := "clusters", "clientIP", "udpPort"
	if r.dialect == v2 {
		clusters, ip, port = "clusterName", "ip", "port"
	}
	poll := ops.Polling{ServiceKey: r.service(), Clusters: r.params[clusters], UDPPort: r.integer(0, port)}
	if r.err != nil {
		return nil, r.err
	}
	caller := r.caller
	if declared := r.text(ip); declared != "" {
		caller.IP = fmt.Sprintf("%.128s", declared)
	}
	if poll.UDPPort > 0 && poll.UDPPort < 1<<16 {
		// Nacos would push to the declared address, and so to any address on demand.
		caller.Remote = netip.AddrPortFrom(caller.Remote.Addr(), uint16(poll.UDPPort))
		poll.Sink = r.server.udp.sink(caller.Remote)
	}
	list, err := ops.Poll.Do(r.Context(), r.ops, caller, poll)
	if err != nil {
		return nil, err
	}
	encoded := nacos.List{List: list, HealthyOnly: strings.EqualFold(r.text("healthyOnly"), "true"), Legacy: true}.JSON()
	if r.dialect == v2 {
		return jsontext.Value(encoded), nil
	}
	return reply{status: http.StatusOK, contentType: jsonText, body: encoded}, nil
}

// sink returns the way to push lists to one address.
func (p *pusher) sink(to netip.AddrPort) naming.Sink {
	return push.Waiting(p.life, func(ctx context.Context, list naming.List) error {
		return p.push(ctx, to, nacos.List{List: list, Legacy: true}.JSON())
	})
}

func listClientInstances(r *request) (any, error) {
	list, err := do(r, ops.Poll, ops.Polling{ServiceKey: r.service(), Clusters: r.cluster()})
	if err != nil {
		return nil, err
	}
	_, hosts := nacos.List{List: list}.Append(nil)
	return jsontext.Value(hosts), nil
}

// getInstance describes the instance that the request names, disabled or not.
func getInstance(r *request) (any, error) {
	place := r.place()
	detail, err := r.detail()
	hosts := hostsOf(detail, place.Cluster)
	n := slices.IndexFunc(hosts, func(h nacos.Host) bool { return h.IP == place.IP && h.Port == place.Port })
	switch {
	case err != nil && !errors.Is(err, catalog.ErrServiceNotFound):
		return nil, err
	case len(detail.Instances) == 0:
		return nil, nacos.Errorf(catalog.ErrInstanceNotFound, "no ips found for cluster %.256s in service %s", place.Cluster, nacos.GroupedName(r.named))
	case n < 0:
		return nil, nacos.Errorf(catalog.ErrInstanceNotFound, "no matched ip found!")
	case r.dialect == v3:
		return hosts[n], nil
	}
	h, service := hosts[n], "service"
	if r.dialect == v2 {
		service = "serviceName"
	}
	return object{
		service: h.Service, "ip": h.IP, "port": h.Port, "clusterName": h.Cluster,
		"weight": wire.Double(h.Weight), "healthy": h.Healthy, "instanceId": h.InstanceID(), "metadata": h.Metadata,
	}, nil
}

func instanceStatuses(r *request) (any, error) {
	namespace, name, found := strings.Cut(r.required("key"), "##")
	if !found {
		namespace, name = "", namespace
	}
	detail, err := do(r, ops.GetService, nacos.ServiceKey(namespace, "", name))
	return object{"ips": nacos.Each(detail.Instances, func(l catalog.Listing) string {
		return fmt.Sprintf("%s:%d_%t", l.IP, l.Port, l.Healthy)
	})}, unlessAbsent(err)
}
