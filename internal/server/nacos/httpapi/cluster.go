package httpapi

import (
	"cmp"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/version"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
)

// apiVersion is what tools are told that choose their calls by Nacos's version:
// the newest one whose API the server serves.
const apiVersion = "3.0.3"

func clusterRoutes() []Route {
	const v2, v3, loader = "/v2/core/cluster/node", "/v3/admin/core/cluster/node", "/v3/admin/core/loader"
	const loader2 = "/v2/core/loader"
	return slices.Concat(
		route(ops.Filtered, serverState, "GET", "/v1/console/server/state", "/v3/admin/core/state"),
		route(ops.Filtered, serverList, "GET", "/serverlist"),
		route(ops.Filtered, listMembers, "GET", "/v1/core/cluster/nodes", v2+"/list", v3+"/list"),
		route(ops.Filtered, listServers, "GET", "/v1/ns/operator/servers"),
		route(ops.Filtered, ownMember, "GET", "/v1/core/cluster/self", v2+"/self", v3+"/self"),
		route(ops.Admin, listConnections, "GET", loader2+"/current", loader+"/current"),
		route(ops.Admin, connectionCounts, "GET", loader+"/cluster"),
		route(ops.Admin, rebalance, "POST", loader+"/smartReloadCluster"),
		route(ops.Admin, shedClient, "GET", loader2+"/reloadClient"),
		route(ops.Admin, shedClient, "POST", loader+"/reloadClient"),
		route(ops.Admin, shedSurplus, "GET", loader2+"/reloadCurrent"),
		route(ops.Admin, shedSurplus, "POST", loader+"/reloadCurrent"),
	)
}

func serverState(r *request) (any, error) {
	members, err := do(r, ops.ListMembers, ops.None{})
	mode, logins := "standalone", strconv.FormatBool(r.ops.AuthMode() != auth.Off)
	if len(members) > 1 {
		mode = "cluster"
	}
	return object{
		"version": apiVersion, "rollcall_version": version.String(), "startup_mode": mode, "standalone_mode": mode, "function_mode": nil,
		"server_port": strconv.Itoa(int(r.server.opts.Address.Port())), "maxContent": strconv.Itoa(r.ops.ConfigLimits().ContentBytes),
		"auth_enabled": logins, "login_page_enabled": logins, "auth_system_type": "nacos", "auth_admin_request": "false",
	}, err
}

// serverList stands in for Nacos's address server. Nodes that are down stay on
// it, since one node's view of that may be wrong and SDKs move on by themselves.
func serverList(r *request) (_ any, err error) {
	var members []cluster.Presence
	if public := r.server.opts.PublicMembers; public != nil {
		members = public()
	} else if members, err = do(r, ops.ListMembers, ops.None{}); err != nil {
		return nil, worded{err, err.Error() + " (SDKs send no credentials here: see --public-server-list)"}
	}
	// The Node SDK splits on CRLF only, and would take a last empty line for a server.
	return strings.Join(nacos.Each(members, r.addressOf), "\r\n"), nil
}

// addressOf returns where clients reach a member. A lone node may know only that
// it listens on every address, and then the one that the client used will do.
func (r *request) addressOf(m cluster.Presence) string {
	host, _, _ := net.SplitHostPort(m.Address)
	if local, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr); ok && m.Self && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return local.String()
	}
	return m.Address
}

func stateOf(m cluster.Presence) string {
	if m.Up {
		return "UP"
	}
	return "DOWN"
}

func (r *request) member(m cluster.Presence) object {
	address := r.addressOf(m)
	host, portText, _ := net.SplitHostPort(address)
	port, _ := strconv.Atoi(portText) // Members' addresses were checked when they joined.
	return object{
		"ip": host, "port": port, "address": address, "state": stateOf(m), "failAccessCnt": 0,
		"extendInfo": object{"version": apiVersion, "nodeId": m.ID, "leader": m.Leader},
		"abilities":  object{"remoteAbility": object{"supportRemoteConnection": true}},
	}
}

// members returns the nodes that pass the request's filters.
func (r *request) members() ([]object, error) {
	all, err := do(r, ops.ListMembers, ops.None{})
	prefix, state, onlyUp := r.text("address", "keyword"), r.text("state"), r.flag(false, "healthy")
	return nacos.Each(slices.DeleteFunc(all, func(m cluster.Presence) bool {
		return !strings.HasPrefix(r.addressOf(m), prefix) || state != "" && !strings.EqualFold(state, stateOf(m)) || onlyUp && !m.Up
	}), r.member), err
}

func listMembers(r *request) (any, error) {
	members, err := r.members()
	return r.rest("", members), err
}

func listServers(r *request) (any, error) {
	members, err := r.members()
	return object{"servers": members}, err
}

func ownMember(r *request) (any, error) {
	all, err := do(r, ops.ListMembers, ops.None{})
	if err != nil {
		return nil, err
	}
	n := slices.IndexFunc(all, func(m cluster.Presence) bool { return m.Self })
	if n < 0 {
		return nil, fault.Errorf(fault.Unavailable, "this node is no member of the cluster")
	}
	return r.rest("", r.member(all[n])), nil
}

func listConnections(r *request) (any, error) {
	clients, err := do(r, ops.ListConnections, ops.None{})
	byID := object{}
	for _, c := range clients {
		labels := map[string]string{"source": "sdk"}
		for name, value := range c.Labels {
			labels["app_"+name] = value
		}
		byID[c.ConnID] = object{"traced": false, "metaInfo": object{
			"connectionId": c.ConnID, "connectType": "GRPC", "clientIp": c.IP, "version": c.Agent, "appName": c.App,
			"remoteIp": c.Remote.Addr().String(), "remotePort": c.Remote.Port(), "labels": labels,
		}}
	}
	if r.dialect == v2 {
		return bare(byID), err
	}
	return byID, err
}

func connectionCounts(r *request) (any, error) {
	status, err := do(r, ops.ClusterStatus, ops.Verification{})
	if err != nil {
		return nil, err
	}
	var detail []object
	total, least, most := 0, 0, 0
	for _, n := range status.Nodes {
		if n.State == "down" {
			continue
		}
		if len(detail) == 0 {
			least = n.Connections
		}
		total, least, most = total+n.Connections, min(least, n.Connections), max(most, n.Connections)
		detail = append(detail, object{"address": n.Address, "sdkConCount": n.Connections, "conCount": n.Connections})
	}
	return object{
		"detail": detail, "memberCount": len(status.Nodes), "metricsCount": len(detail), "completed": len(detail) == len(status.Nodes),
		"total": total, "min": least, "max": most, "avg": total / max(len(detail), 1),
	}, nil
}

func rebalance(r *request) (any, error) {
	return "success", change(r, ops.Rebalance, ops.Rebalancing{})
}

func shedClient(r *request) (any, error) {
	return shed(r, ops.ShedClient, r.required("connectionId"))
}

func shedSurplus(r *request) (any, error) {
	return shed(r, ops.ShedDownTo, r.requiredInteger("count"))
}

// shed refuses a destination: clients are moved by ending their stream, which is
// the one way that all SDKs follow, and that names none.
func shed[In, Out any](r *request, op ops.Operation[In, Out], in In) (any, error) {
	switch {
	case r.err == nil && r.text("redirectAddress") != "":
		return nil, cmp.Or(r.identifyAdmin(), notSupported("a client picks its next node itself, so leave redirectAddress out"))
	case r.dialect == v2:
		return textReply(http.StatusOK, "success"), change(r, op, in)
	}
	return nil, change(r, op, in)
}

const notReady = "this node does not have its data yet, or is stopping"

func liveness(r *request) (any, error) {
	if r.dialect == v1 {
		return "OK", nil
	}
	return "ok", nil
}

func readiness(r *request) (any, error) {
	if why := r.server.opts.Unready(); why != nil {
		r.giveReason(why.Error())
	}
	switch {
	case r.server.opts.Ready():
		return liveness(r)
	case r.dialect == v1:
		return textReply(http.StatusInternalServerError, notReady), nil
	}
	// Nacos's v2 says this with status 200, which would make a probe on it useless.
	return jsonReply(http.StatusInternalServerError, result{Code: 30000, Message: new(notReady)}), nil
}

// status answers what 1.x SDKs and Spring's health checks ask.
func status(r *request) (any, error) {
	if !r.server.opts.Ready() {
		return jsonReply(http.StatusServiceUnavailable, object{"status": "DOWN"}), nil
	}
	return object{"status": "UP"}, nil
}

// alive is liveness in Spring's words.
func alive(*request) (any, error) { return object{"status": "UP"}, nil }

func statusWord(r *request) (any, error) {
	if !r.server.opts.Ready() {
		return "DOWN:" + notReady, nil
	}
	return "UP", nil
}
