package model

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rollcall-registry/rollcall/discovery"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// maxProblems bounds what is remembered about one service.
const maxProblems = 20

// defaultPorts never depend on the instances, so neither do cluster names.
var defaultPorts = []discovery.Port{
	{Name: "http", Port: 80, Protocol: discovery.HTTP},
	{Name: "grpc", Port: 50051, Protocol: discovery.GRPC},
	{Name: "tcp", Port: 20880, Protocol: discovery.TCP},
}

// An entry is one service of the registry as the mesh sees it. It never changes.
type entry struct {
	key       catalog.ServiceKey
	view      *catalog.View
	settings  catalog.Settings
	ports     []discovery.Port
	byDNS     bool
	endpoints map[discovery.Protocol][]discovery.Endpoint
	// workloads has every instance by its canonical address, with an endpoint or not.
	workloads map[string][]catalog.Instance
	// hosts are the names that it asks for. Another service may be given them.
	hosts    []*Host
	problems []string
}

// The ranks of the candidates for a host name; the lowest wins.
const (
	ownName = iota
	aliasName
	nacosName
)

// Host is one host name with its endpoints. It never changes, and each change of
// the service gives a new one.
type Host struct {
	discovery.Service
	entry *entry
	rank  int
	// since orders the candidates for an alias.
	since uint64
	memo  sync.Map
}

// Memo returns what build returns, computed once per host and key. xDS and DNS keep
// their encodings here.
func Memo[K comparable, V any](h *Host, key K, build func() V) V {
	stored, ok := h.memo.Load(key)
	if !ok {
		stored, _ = h.memo.LoadOrStore(key, build())
	}
	value, _ := stored.(V)
	return value
}

// Key is the service of the registry.
func (h *Host) Key() catalog.ServiceKey { return h.entry.key }

// View is the list that the endpoints were made from.
func (h *Host) View() *catalog.View { return h.entry.view }

// Endpoints returns those behind one of the host's ports, in order.
func (h *Host) Endpoints(port discovery.Port) []discovery.Endpoint {
	return h.entry.endpoints[port.Protocol]
}

func newEntry(detail naming.Detail, view *catalog.View, before *entry, opts Options) *entry {
	e := &entry{key: detail.Key, view: view, settings: detail.Settings, workloads: map[string][]catalog.Instance{}}
	lowest := map[discovery.Protocol]int{}
	for _, l := range detail.Instances {
		address, _ := canonical(l.IP)
		e.workloads[address] = append(e.workloads[address], l.Instance)
		if protocol := protocolOf(l.Instance); l.Port > 0 && (lowest[protocol] == 0 || l.Port < lowest[protocol]) {
			lowest[protocol] = l.Port
		}
	}
	e.addEndpoints()
	e.addPorts(lowest, before)
	e.addHosts(lowest, before, opts)
	return e
}

// addPorts gives a port to each protocol that is spoken or configured. A service
// that has lost all its instances keeps the ports that its callers know.
func (e *entry) addPorts(spoken map[discovery.Protocol]int, before *entry) {
	for _, port := range defaultPorts {
		key := "mesh.port." + port.Name
		text, configured := e.settings.Metadata[key]
		had := len(spoken) == 0 && before != nil && slices.ContainsFunc(before.ports, func(p discovery.Port) bool { return p.Name == port.Name })
		if spoken[port.Protocol] == 0 && !configured && !had {
			continue
		}
		if number, err := strconv.Atoi(strings.TrimSpace(text)); err == nil && number > 0 && number <= math.MaxUint16 {
			port.Port = number
		} else if configured {
			e.problemf("%s=%q is no port, so %d is used", key, text, port.Port)
		}
		if slices.ContainsFunc(e.ports, func(p discovery.Port) bool { return p.Port == port.Port }) {
			e.problemf("its %s instances are left out: another protocol has the service port %d", port.Name, port.Port)
			continue
		}
		e.ports = append(e.ports, port)
	}
	if len(e.ports) == 0 {
		e.ports = defaultPorts[:1]
	}
}

func (e *entry) addHosts(lowest map[discovery.Protocol]int, before *entry, opts Options) {
	own := e.addHost(hostOf(e.key, opts.Suffix), ownName, 0)
	for _, alias := range e.settings.Aliases() {
		if slices.ContainsFunc(opts.AliasSuffixes, func(zone string) bool { return Within(alias, zone) }) && !Within(alias, opts.Suffix) {
			e.addHost(alias, aliasName, e.settings.AliasSince[alias])
		} else {
			e.problemf("the alias %q is not under a suffix that --mesh-alias-suffixes allows", alias)
		}
	}
	if !opts.NacosHosts {
		return
	}
	name, host := nacosHostOf(e.key, opts.Suffix), own
	if host != nil && strings.EqualFold(name, host.Hostname) {
		host.Hostname = name
	} else {
		host = e.addHost(name, nacosName, 0)
	}
	if host != nil {
		host.Ports = e.instancePorts(lowest, before, name)
	}
}

// instancePorts are the ports of a Nacos host: those that the instances have.
func (e *entry) instancePorts(lowest map[discovery.Protocol]int, before *entry, name string) (ports []discovery.Port) {
	for _, port := range e.ports {
		port.Port = lowest[port.Protocol]
		if port.Port > 0 && !slices.ContainsFunc(ports, func(p discovery.Port) bool { return p.Port == port.Port }) {
			ports = append(ports, port)
		}
	}
	if len(ports) > 0 {
		return ports
	}
	if before != nil {
		if i := slices.IndexFunc(before.hosts, func(h *Host) bool { return h.Hostname == name }); i >= 0 {
			return before.hosts[i].Ports
		}
	}
	return e.ports
}

func (e *entry) addHost(name string, rank int, since uint64) *Host {
	if !ValidHost(name) {
		e.problemf("%q is not a valid host name", name)
		return nil
	}
	host := &Host{entry: e, rank: rank, since: since, Service: discovery.Service{
		Hostname: name, Ports: e.ports, ByDNS: e.byDNS, Namespace: e.key.Namespace, Group: e.key.Group, Name: e.key.Name,
	}}
	e.hosts = append(e.hosts, host)
	return host
}

func (e *entry) problemf(format string, args ...any) {
	if len(e.problems) < maxProblems {
		e.problems = append(e.problems, fmt.Sprintf(format, args...))
	}
}
