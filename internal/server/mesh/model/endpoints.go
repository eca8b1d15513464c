package model

import (
	"cmp"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/discovery"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

func protocolOf(i catalog.Instance) discovery.Protocol {
	switch strings.ToLower(i.Metadata.Get("protocol")) {
	case "", "http":
		return discovery.HTTP
	case "grpc", "tri", "triple":
		return discovery.GRPC
	default:
		return discovery.TCP
	}
}

// canonical gives each address one spelling, and says whether it is an IP.
func canonical(address string) (spelt string, isIP bool) {
	if ip, err := netip.ParseAddr(strings.Trim(address, "[]")); err == nil && ip.Zone() == "" {
		return ip.Unmap().String(), true
	}
	return strings.ToLower(address), false
}

func isIP(i catalog.Instance) bool {
	_, is := canonical(i.IP)
	return is
}

// addEndpoints takes the instances that SDKs would call.
func (e *entry) addEndpoints() {
	instances, _ := e.view.Select(catalog.Filter{})
	instances = slices.DeleteFunc(slices.Clone(instances), func(i catalog.Instance) bool {
		callable := i.Healthy && i.Weight > 0
		if callable && i.Port == 0 {
			e.problemf("%v is left out: its port is 0", i.Addr)
		}
		return !callable || i.Port == 0
	})
	// An IP that gets no calls must not shut out the host names that do.
	e.byDNS = len(instances) > 0 && !slices.ContainsFunc(instances, isIP)
	merged := map[discovery.Protocol]map[catalog.Addr]catalog.Instance{}
	for _, i := range instances {
		address, literal := canonical(i.IP)
		switch {
		case !literal && !e.byDNS:
			e.problemf("%v is left out: it is not an IP, and the other instances are", i.Addr)
			continue
		case !literal && !ValidHost(address):
			e.problemf("%v is left out: it is neither an IP nor a valid host name", i.Addr)
			continue
		}
		i.IP = address
		protocol := protocolOf(i)
		if merged[protocol] == nil {
			merged[protocol] = map[catalog.Addr]catalog.Instance{}
		}
		// gRPC refuses a whole list that has one address twice.
		if rival, taken := merged[protocol][i.Addr]; !taken || cmp.Or(cmp.Compare(rival.Weight, i.Weight), cmp.Compare(i.Cluster, rival.Cluster)) < 0 {
			merged[protocol][i.Addr] = i
		}
	}
	e.endpoints = map[discovery.Protocol][]discovery.Endpoint{}
	for protocol, byAddr := range merged {
		e.endpoints[protocol] = endpointsOf(slices.SortedFunc(maps.Values(byAddr), func(a, b catalog.Instance) int { return a.Addr.Compare(b.Addr) }))
	}
}

func endpointsOf(instances []catalog.Instance) []discovery.Endpoint {
	weight := func(i catalog.Instance) float64 { return min(i.Weight*100, math.MaxUint32) }
	sum := 0.0
	for _, i := range instances {
		sum += weight(i)
	}
	// The sum must fit 32 bits, with room for each weight to be rounded up.
	scale := min(1, (math.MaxUint32-float64(len(instances)))/sum)
	endpoints := make([]discovery.Endpoint, len(instances))
	for n, i := range instances {
		endpoints[n] = discovery.Endpoint{
			Address: i.IP, Port: i.Port, Weight: uint32(max(1, math.Round(weight(i)*scale))), Locality: localityOf(i), Labels: labelsOf(i),
		}
	}
	return endpoints
}

func localityOf(i catalog.Instance) discovery.Locality {
	part := func(value string) string {
		if validLabelValue(value) {
			return value
		}
		return ""
	}
	zone := i.Metadata.Get("zone")
	if zone == "" && i.Cluster != catalog.DefaultCluster {
		zone = i.Cluster
	}
	return discovery.Locality{Region: part(i.Metadata.Get("region")), Zone: part(zone), Subzone: part(i.Metadata.Get("subzone"))}
}

// labelsOf drops what Istio would refuse, since one bad label freezes a service there.
func labelsOf(i catalog.Instance) discovery.Labels {
	labels := discovery.Labels{}
	maps.Insert(labels, i.Metadata.All())
	labels["cluster"] = i.Cluster
	maps.DeleteFunc(labels, func(key, value string) bool { return !validLabel(key, value) })
	return labels
}
