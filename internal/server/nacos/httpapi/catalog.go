package httpapi

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// maxPattern bounds a search pattern. It is the length of the longest name.
const maxPattern = 1024

// pattern reads a regular expression that may match any part of a name. Text
// that is no valid expression, such as "*cart", is looked for with * as a wildcard.
func (r *request) pattern(name string) *regexp.Regexp {
	text := r.text(name)
	if len(text) > maxPattern {
		r.fail(fault.Errorf(fault.TooLarge, "Param '%s' is over the limit of %d bytes.", name, maxPattern))
		return nil
	}
	compiled, err := regexp.Compile(text)
	if err != nil {
		compiled, err = regexp.Compile(strings.ReplaceAll(regexp.QuoteMeta(text), `\*`, ".*"))
	}
	if err != nil {
		r.fail(fault.Errorf(fault.Invalid, "Param '%s' is no pattern: %v", name, err))
	}
	return compiled
}

func catalogServices(r *request) (any, error) {
	group, name, p := r.pattern("groupNameParam"), r.pattern("serviceNameParam"), r.paging(100)
	all, err := do(r, ops.ListServices, ops.ServiceFilter{Namespace: cmp.Or(r.text("namespaceId"), catalog.DefaultNamespace)})
	if err != nil {
		return nil, err
	}
	hideEmpty, withInstances := r.flag(false, "hasIpCount", "ignoreEmptyService"), r.flag(false, "withInstances")
	all = slices.DeleteFunc(all, func(s catalog.Summary) bool {
		return !group.MatchString(s.Key.Group) || !name.MatchString(s.Key.Name) || hideEmpty && s.Addresses == 0
	})
	var rows []object
	for _, s := range cut(p, all) {
		d, err := do(r, ops.GetService, s.Key)
		switch {
		case errors.Is(err, catalog.ErrServiceNotFound): // It went a moment ago.
		case err != nil:
			return nil, err
		case withInstances:
			rows = append(rows, r.serviceDetail(d, func(cluster string) any { return r.catalogHosts(d, cluster) }))
		default:
			rows = append(rows, catalogRow(d))
		}
	}
	switch {
	case r.dialect == v3:
		return newPage(p, len(all), rows), nil
	case withInstances:
		return rows, nil
	}
	return object{"count": len(all), "serviceList": rows}, nil
}

func (r *request) catalogHosts(d naming.Detail, cluster string) any {
	hosts := hostsOf(d, cluster)
	if r.dialect == v3 {
		return hosts
	}
	return nacos.Each(hosts, func(h nacos.Host) object {
		return object{"ip": h.IP, "port": h.Port, "weight": wire.Double(h.Weight), "valid": h.Healthy, "enabled": h.Enabled, "metadata": h.Metadata}
	})
}

func catalogRow(d naming.Detail) object {
	healthy := 0
	for _, l := range d.Instances {
		if l.Healthy {
			healthy++
		}
	}
	protecting := d.Settings.Configured && len(d.Instances) > 0 && float64(healthy)/float64(len(d.Instances)) <= d.Settings.ProtectThreshold
	return object{
		"name": d.Key.Name, "groupName": d.Key.Group, "clusterCount": len(clustersOf(d)),
		"ipCount": len(d.Instances), "healthyInstanceCount": healthy, "triggerFlag": strconv.FormatBool(protecting),
	}
}

// catalogDetail is detail for the catalog, where an unknown service is a 404.
func (r *request) catalogDetail() (naming.Detail, error) {
	d, err := r.detail()
	if errors.Is(err, catalog.ErrServiceNotFound) {
		err = fault.Errorf(fault.NotFound, "service %s is not found!", nacos.GroupedName(r.named))
	}
	return d, err
}

func catalogService(r *request) (any, error) {
	d, err := r.catalogDetail()
	return object{
		"service": serviceFields(d).with(object{"name": d.Key.Name}),
		"clusters": nacos.Each(clustersOf(d), func(name string) object {
			settings := d.Settings.Cluster(name)
			return clusterFields(settings).with(object{
				"serviceName": nacos.GroupedName(d.Key), "name": name, "defaultPort": 80,
				"defaultCheckPort": settings.Check.Port, "useIPPort4Check": settings.Check.UseInstancePort,
			})
		}),
	}, err
}

func catalogInstances(r *request) (any, error) {
	cluster, p := r.cluster(), r.paging(100)
	d, err := r.catalogDetail()
	if err != nil {
		return nil, err
	}
	if !slices.Contains(clustersOf(d), cluster) {
		return nil, fault.Errorf(fault.NotFound, "cluster %.256s is not found!", cluster)
	}
	hosts := hostsOf(d, cluster)
	if r.dialect != v3 {
		return object{"list": cut(p, hosts), "count": len(hosts)}, nil
	}
	healthyOnly := r.flag(false, "healthyOnly")
	return slices.DeleteFunc(hosts, func(h nacos.Host) bool { return healthyOnly && !h.Healthy }), nil
}

// prometheusTargets answers Prometheus's HTTP service discovery. Unhealthy and
// disabled instances are in it, since they are the ones most worth scraping.
func prometheusTargets(r *request) (any, error) {
	services, err := do(r, ops.ListInstances, ops.ServiceFilter{Namespace: r.PathValue("namespace")})
	if err != nil {
		return nil, err
	}
	name := r.PathValue("service")
	return streamedList(r.dialect, func(yield func(*target) bool) {
		t := &target{Labels: map[string]string{}}
		for d := range services {
			if name != "" && name != d.Key.Name {
				continue
			}
			for _, l := range d.Instances {
				t.describe(l.Instance)
				if !yield(t) {
					return
				}
			}
		}
	}), nil
}

type target struct {
	Labels  map[string]string `json:"labels"`
	Targets [1]string         `json:"targets"`
}

func (t *target) describe(i catalog.Instance) {
	clear(t.Labels)
	t.Targets[0], t.Labels["__meta_clusterName"] = i.String(), i.Cluster
	for key, value := range i.Metadata.All() {
		// Prometheus obeys labels that begin with __, such as __address__ and
		// __metrics_path__. Nacos passes them on, and fleets rely on that.
		if label := labelName(key); label != "" {
			t.Labels[label] = value
		}
	}
}

// labelName makes a metadata key a label that every Prometheus accepts, for one
// bad label would fail the whole list.
func labelName(key string) string {
	label := strings.Map(func(c rune) rune {
		if c < utf8.RuneSelf && (unicode.IsLetter(c) || unicode.IsDigit(c)) {
			return c
		}
		return '_'
	}, key)
	if label != "" && unicode.IsDigit(rune(label[0])) {
		return "_" + label
	}
	return label
}
