package httpapi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// serviceValues keeps a selector for the tools that set one. Labels need a plug-in of
// Nacos's, so it selects nothing.
func (r *request) serviceValues() naming.ServiceValues {
	values := naming.ServiceValues{ProtectThreshold: r.number(0, "protectThreshold"), Metadata: r.metadata()}
	s := wire.Selector{Type: "none"}
	r.json("selector", &s)
	switch s.Type {
	case "none", "": // A JSON null leaves it empty.
	case "label":
		s.ContextType = "CMDB"
		values.Selector = string(wire.MustMarshal(s))
	default:
		r.fail(errBadSelector)
	}
	return values
}

func selectorOf(settings catalog.Settings) (s wire.Selector) {
	if wire.Unmarshal([]byte(settings.Selector), &s) != nil {
		return wire.Selector{Type: "none", ContextType: "NONE"}
	}
	return s
}

func selectorTypes(r *request) (any, error) { return r.rest("", []string{"none", "label"}), nil }

func createService(r *request) (any, error) {
	key, values := r.service(), r.serviceValues()
	return "ok", change(r, ops.CreateService, ops.ServiceSettings{ServiceKey: key, Values: values, Ephemeral: r.dialect.enveloped() && r.flag(false, "ephemeral")})
}

func updateService(r *request) (any, error) {
	key, values := r.service(), r.serviceValues()
	if r.dialect == v1Naming {
		r.required("protectThreshold")
	}
	return "ok", change(r, ops.UpdateService, ops.ServiceSettings{ServiceKey: key, Values: values})
}

func deleteService(r *request) (any, error) {
	return "ok", change(r, ops.DeleteService, r.service())
}

// detail returns the service that the request names.
func (r *request) detail() (naming.Detail, error) {
	return do(r, ops.GetService, r.service())
}

// clustersOf names, in order, the clusters that have instances or settings.
func clustersOf(d naming.Detail) []string {
	names := slices.Collect(maps.Keys(d.Settings.Clusters))
	for _, l := range d.Instances {
		names = append(names, l.Cluster)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// hostsOf returns all instances of a cluster. A drained one shows as disabled,
// the nearest thing that Nacos's tools know.
func hostsOf(d naming.Detail, cluster string) []nacos.Host {
	var hosts []nacos.Host
	for _, l := range d.Instances {
		if l.Cluster == cluster {
			l.Enabled = l.Enabled && !l.Drained
			hosts = append(hosts, nacos.Host{Instance: l.Instance, Service: nacos.GroupedName(d.Key)})
		}
	}
	return hosts
}

// serviceFields are what every description of a service has.
func serviceFields(d naming.Detail) object {
	return object{
		"groupName": d.Key.Group, "protectThreshold": wire.Double(d.Settings.ProtectThreshold),
		"metadata": d.Settings.Metadata, "selector": selectorOf(d.Settings),
	}
}

func clusterFields(c catalog.ClusterSettings) object {
	return object{"healthChecker": checkerOf(c.Check), "metadata": c.Metadata}
}

func getService(r *request) (any, error) {
	d, err := r.detail()
	err = saying(err, catalog.ErrServiceNotFound, "service not found, namespace: %s, serviceName: %s", r.named.Namespace, nacos.GroupedName(r.named))
	if r.dialect.enveloped() {
		return r.serviceDetail(d, func(string) any { return nil }), err
	}
	return serviceFields(d).with(object{
		"namespaceId": d.Key.Namespace, "name": d.Key.Name,
		"clusters": nacos.Each(clustersOf(d), func(name string) object {
			return clusterFields(d.Settings.Cluster(name)).with(object{"name": name})
		}),
	}), err
}

// serviceDetail describes a service with a map of its clusters.
func (r *request) serviceDetail(d naming.Detail, hosts func(cluster string) any) object {
	clusters := object{}
	for _, name := range clustersOf(d) {
		settings := d.Settings.Cluster(name)
		cluster := clusterFields(settings).with(object{"clusterName": name, "hosts": hosts(name)})
		if r.dialect == v3 {
			cluster.with(object{"healthyCheckPort": settings.Check.Port, "useInstancePortForCheck": settings.Check.UseInstancePort})
		}
		clusters[name] = cluster
	}
	return serviceFields(d).with(object{
		r.renamed("namespace", "namespaceId"): d.Key.Namespace, "serviceName": d.Key.Name, "ephemeral": d.Settings.Ephemeral, "clusterMap": clusters,
	})
}

func listServiceNames(r *request) (any, error) {
	scope, p := nacos.ServiceKey(r.text("namespaceId"), r.text("groupName"), ""), r.paging(20)
	services, err := do(r, ops.ListServices, ops.ServiceFilter{Namespace: scope.Namespace, Group: scope.Group})
	names := "doms"
	if r.dialect == v2 {
		names = "services"
	}
	return object{"count": len(services), names: nacos.Each(cut(p, services), nacos.BareName)}, err
}

// checkerOf describes a check by the fields of its type, without the password.
func checkerOf(c catalog.Check) object {
	fields := object{"type": c.Type}
	switch c.Type {
	case catalog.CheckHTTP:
		return fields.with(object{"path": c.Path, "headers": c.Headers, "expectedResponseCode": cmp.Or(c.ExpectedStatus, 200)})
	case catalog.CheckMySQL:
		return fields.with(object{"user": c.User, "cmd": c.Query})
	default:
		return fields
	}
}

func listCheckers(*request) (any, error) {
	return map[catalog.CheckType]object{
		catalog.CheckTCP:   {},
		catalog.CheckHTTP:  {"path": "", "headers": "", "expectedResponseCode": 200},
		catalog.CheckMySQL: {"user": nil, "pwd": nil, "cmd": nil},
		catalog.CheckNone:  {},
	}, nil
}

func updateCluster(r *request) (any, error) {
	var c wire.Checker
	key, cluster := r.service(), r.required("clusterName")
	r.required("healthChecker")
	r.json("healthChecker", &c)
	r.required("useInstancePort4Check")
	settings := catalog.ClusterSettings{Metadata: r.metadata(), Check: catalog.Check{
		Type: catalog.CheckType(strings.ToUpper(c.Type)), Port: r.requiredInteger("checkPort"), UseInstancePort: r.flag(true, "useInstancePort4Check"),
		Path: c.Path, Headers: c.Headers, ExpectedStatus: c.Expected, User: c.User, Password: c.Password, Query: c.Command,
	}}
	err := change(r, ops.UpdateCluster, ops.ClusterUpdate{ServiceKey: key, Cluster: cluster, Settings: settings})
	if r.dialect == v3 {
		return "ok", saying(err, catalog.ErrServiceNotFound, "service not found groupName: %s,serviceName: %s", key.Group, key.Name)
	}
	return "ok", saying(err, catalog.ErrServiceNotFound, "service not found:%s", nacos.GroupedName(key))
}
