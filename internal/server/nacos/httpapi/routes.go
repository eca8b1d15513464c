package httpapi

import (
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/config/archive"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
)

// A Route is one endpoint that the server serves.
type Route struct {
	// Method is empty for a route that takes any.
	Method string
	// Path follows the context path, and is a pattern of http.ServeMux.
	Path string
	// When is a parameter, such as "show=all", that picks this route among those
	// with its method and path. The first of them serves all other requests.
	When   string
	Access ops.Access

	handle handler
}

// String returns the route as in "GET /v1/cs/configs?show=all".
func (r Route) String() string {
	return strings.TrimSuffix(strings.TrimSpace(r.Method+" "+r.Path)+"?"+r.When, "?")
}

// route returns the routes that one handler serves: a method, or *, followed by paths.
func route(access ops.Access, handle handler, method string, paths ...string) []Route {
	return nacos.Each(paths, func(target string) Route {
		path, when, _ := strings.Cut(target, "?")
		return Route{Method: strings.TrimPrefix(method, "*"), Path: path, When: when, Access: access, handle: handle}
	})
}

// Routes returns every endpoint that the server serves.
func Routes() []Route {
	return slices.Concat(instanceRoutes(), serviceRoutes(), clientRoutes(), configRoutes(), namespaceRoutes(), serverRoutes(), clusterRoutes(), accessRoutes())
}

// Roots returns patterns for http.ServeMux that cover all routes, and leave the
// rest of the context path to others.
func Roots() []string {
	return []string{"/v1/", "/v2/", "/v3/", "/prometheus", "/prometheus/", "/actuator/health", "/actuator/health/", "/serverlist"}
}

func instanceRoutes() []Route {
	const v1, v2, v3, client = "/v1/ns/instance", "/v2/ns/instance", "/v3/admin/ns/instance", "/v3/client/ns/instance"
	const batch = "/metadata/batch"
	return slices.Concat(
		route(ops.Write, registerInstance, "POST", v1, v2, v3),
		route(ops.Write, registerOrBeat, "POST", client),
		route(ops.Write, deregisterInstance, "DELETE", v1, v2, v3, client),
		route(ops.Write, beat, "PUT", v1+"/beat", v2+"/beat"),
		route(ops.Read, listInstances, "GET", v1+"/list", v2+"/list"),
		route(ops.Read, listClientInstances, "GET", client+"/list"),
		route(ops.Read, catalogInstances, "GET", "/v1/ns/catalog/instances", v3+"/list"),
		route(ops.Read, getInstance, "GET", v1, v2, v3),
		route(ops.Read, instanceStatuses, "GET", v1+"/statuses"),
		route(ops.Write, updateInstance, "PUT", v1, v2, v3),
		route(ops.Write, patchInstance, "PATCH", v1, v2),
		route(ops.Write, patchInstance, "PUT", v3+"/partial"),
		route(ops.Write, editMetadata(naming.Merge), "PUT", v1+batch, v2+batch, v3+batch),
		route(ops.Write, editMetadata(naming.Unset), "DELETE", v1+batch, v2+batch, v3+batch),
		route(ops.Write, setHealth, "PUT",
			"/v1/ns/health", "/v1/ns/health/instance", "/v2/ns/health", "/v2/ns/health/instance", "/v3/admin/ns/health/instance"),
		route(ops.Filtered, prometheusTargets, "GET",
			"/prometheus", "/prometheus/namespaceId/{namespace}", "/prometheus/namespaceId/{namespace}/service/{service}"),
	)
}

func serviceRoutes() []Route {
	const v1, v2, v3 = "/v1/ns/service", "/v2/ns/service", "/v3/admin/ns/service"
	return slices.Concat(
		route(ops.Write, createService, "POST", v1, v2, v3),
		route(ops.Write, updateService, "PUT", v1, v2, v3),
		route(ops.Write, deleteService, "DELETE", v1, v2, v3),
		route(ops.Read, getService, "GET", v1, v2, v3),
		route(ops.Filtered, listServiceNames, "GET", v1+"/list", v2+"/list"),
		route(ops.Filtered, catalogServices, "GET", "/v1/ns/catalog/services", v3+"/list"),
		route(ops.Read, catalogService, "GET", "/v1/ns/catalog/service"),
		route(ops.Read, listSubscribers, "GET", v1+"/subscribers", v3+"/subscribers"),
		route(ops.Public, selectorTypes, "GET", v1+"/selector/types", v3+"/selector/types"),
		route(ops.Write, updateCluster, "PUT", "/v1/ns/cluster", "/v3/admin/ns/cluster"),
		route(ops.Public, listCheckers, "GET", "/v1/ns/health/checkers", "/v3/admin/ns/health/checkers"),
	)
}

func clientRoutes() []Route {
	const v2, v3 = "/v2/ns/client", "/v3/admin/ns/client"
	return slices.Concat(
		route(ops.Filtered, listClients, "GET", v2+"/list", v3+"/list"),
		route(ops.Filtered, aboutClient(describeClient), "GET", v2, v3),
		route(ops.Filtered, aboutClient(describePublished), "GET", v2+"/publish/list", v3+"/publish/list"),
		route(ops.Filtered, aboutClient(describeSubscribed), "GET", v2+"/subscribe/list", v3+"/subscribe/list"),
		route(ops.Read, listPublishers, "GET", v2+"/service/publisher/list", v3+"/service/publisher/list"),
		route(ops.Read, listSubscriberClients, "GET", v2+"/service/subscriber/list", v3+"/service/subscriber/list"),
	)
}

func configRoutes() []Route {
	const v1, v2, v3 = "/v1/cs/configs", "/v2/cs/config", "/v3/admin/cs/config"
	const history1, history2, history3 = "/v1/cs/history", "/v2/cs/history", "/v3/admin/cs/history"
	return slices.Concat(
		route(ops.Read, getConfig, "GET", v1, v2),
		route(ops.Read, getClientConfig, "GET", "/v3/client/cs/config"),
		route(ops.Write, publishConfig, "POST", v1, v2, v3),
		route(ops.Write, deleteConfig, "DELETE", v1, v2, v3),
		route(ops.Read, pollConfigs, "POST", v1+"/listener"),
		route(ops.Read, showConfig, "GET", v1+"?show=all", v3),
		route(ops.Read, showConfigNotes, "GET", v1+"/catalog"),
		route(ops.Filtered, searchConfigs, "GET", v1+"?search=accurate", v1+"?search=blur", v3+"/list"),
		route(ops.Filtered, searchConfigDetails, "GET", v2+"/searchDetail"),
		route(ops.Filtered, deleteConfigsByID, "DELETE", v1+"?delType=ids", v3+"/batch"),
		route(ops.Read, showBeta, "GET", v1+"?beta=true", v3+"/beta"),
		route(ops.Write, stopBeta, "DELETE", v1+"?beta=true", v3+"/beta"),
		route(ops.Read, listenersOfConfig, "GET", v1+"/listener", v3+"/listener"),
		route(ops.Filtered, listensOfAddress, "GET", "/v1/cs/listener", "/v3/admin/cs/listener"),
		route(ops.Filtered, exportConfigs(archive.Plain), "GET", v1+"?export=true"),
		route(ops.Filtered, exportConfigs(archive.Typed), "GET", v1+"?exportV2=true", v3+"/export"),
		route(ops.Filtered, importConfigs, "POST", v1+"?import=true", v3+"/import"),
		route(ops.Filtered, cloneConfigs, "POST", v1+"?clone=true", v3+"/clone"),
		route(ops.Read, getHistory, "GET", history1, history2, history3),
		route(ops.Read, listHistory, "GET", history1+"?search=accurate", history2+"/list", history3+"/list"),
		route(ops.Read, getPreviousHistory, "GET", history1+"/previous", history2+"/previous", history3+"/previous"),
		route(ops.Filtered, listNamespaceConfigs, "GET", history1+"/configs", history2+"/configs", history3+"/configs"),
	)
}

func namespaceRoutes() []Route {
	const v1, v2, v3 = "/v1/console/namespaces", "/v2/console/namespace", "/v3/admin/core/namespace"
	return slices.Concat(
		route(ops.Filtered, listNamespaces, "GET", v1, v2+"/list", v3+"/list"),
		route(ops.Filtered, getNamespace, "GET", v1+"?show=all", v2, v3),
		route(ops.Filtered, checkNamespace, "GET", v1+"?checkNamespaceIdExist=true", v3+"/check"),
		route(ops.Admin, createNamespace, "POST", v1, v2, v3),
		route(ops.Admin, updateNamespace, "PUT", v1, v2, v3),
		route(ops.Admin, deleteNamespace, "DELETE", v1, v2, v3),
	)
}

func serverRoutes() []Route {
	metrics := []string{"/v1/ns/operator/metrics", "/v1/ns/ops/metrics", "/v2/ns/operator/metrics", "/v2/ns/ops/metrics", "/v3/admin/ns/ops/metrics"}
	switchPaths := []string{"/v1/ns/operator/switches", "/v1/ns/ops/switches", "/v2/ns/operator/switches", "/v2/ns/ops/switches", "/v3/admin/ns/ops/switches"}
	return slices.Concat(
		route(ops.Public, liveness, "GET",
			"/v1/console/health/liveness", "/v2/console/health/liveness", "/v3/console/health/liveness", "/v3/admin/core/state/liveness"),
		route(ops.Public, readiness, "GET",
			"/v1/console/health/readiness", "/v2/console/health/readiness", "/v3/console/health/readiness", "/v3/admin/core/state/readiness",
			"/v3/admin/core/ops/readiness"), // Where the maintainer SDK 3.0.3 asks.
		route(ops.Public, status, "GET", append(metrics, "/actuator/health", "/actuator/health/readiness")...),
		route(ops.Public, alive, "GET", "/actuator/health/liveness"),
		route(ops.Filtered, namingMetrics, "GET", nacos.Each(metrics, func(path string) string { return path + "?onlyStatus=false" })...),
		route(ops.Public, statusWord, "GET", "/v1/cs/health", "/v2/core/cluster/node/self/health"),
		route(ops.Public, switches, "GET", switchPaths...),
		route(ops.Admin, setSwitch, "PUT", switchPaths...),
		route(ops.Filtered, unsupported("it has no AI registry"), "*", "/v3/admin/ai/", "/v3/client/ai/", "/v3/console/ai/"),
		route(ops.Filtered, unsupported("this is upkeep of Nacos's Java server; see rollcall cluster --help"), "*",
			"/v1/cs/ops/", "/v1/core/ops/", "/v1/ns/operator/log", "/v2/core/ops/", "/v2/core/loader/", "/v2/core/cluster/lookup",
			"/v3/admin/cs/ops/", "/v3/admin/ns/ops/log", "/v3/admin/core/ops/", "/v3/admin/core/loader/", "/v3/admin/core/cluster/lookup"),
	)
}
