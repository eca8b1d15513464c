package httpapi

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
)

// subscriberPort is where datagrams go. Nacos gives 0 for a connection.
func subscriberPort(s naming.Subscriber) int {
	if s.Via == naming.ViaUDP {
		return int(s.Client.Remote.Port())
	}
	return 0
}

func subscriberAddress(s naming.Subscriber) string {
	if s.Via == naming.ViaUDP {
		return s.Client.IP + ":" + strconv.Itoa(subscriberPort(s))
	}
	return s.Client.IP
}

func appOf(s naming.Subscriber) string { return cmp.Or(s.Client.App, "unknown") }

func listClients(r *request) (any, error) { return do(r, ops.ListClientIDs, ops.None{}) }

// aboutClient makes a handler of a description of the client that the request names.
func aboutClient(describe func(r *request, id string, c naming.Client) any) handler {
	return func(r *request) (any, error) {
		id := r.required("clientId")
		c, err := do(r, ops.GetClient, id)
		if err != nil {
			return nil, err
		}
		return describe(r, id, c), nil
	}
}

func describeClient(r *request, id string, c naming.Client) any {
	var who auth.Client
	var updated int64
	for _, claim := range c.Claims {
		who = auth.Client{IP: claim.Publisher.IP, App: claim.Publisher.App, Agent: claim.Publisher.Agent}
		updated = max(updated, claim.Registered.Time().UnixMilli())
	}
	if n := len(c.Subscriptions); n > 0 {
		who = c.Subscriptions[n-1].Client
	}
	fields := object{"clientId": id, "ephemeral": !strings.HasSuffix(id, "#false"), "lastUpdatedTime": updated}
	address, _, byAddress := strings.Cut(id, "#")
	split := strings.LastIndexAny(address, ":_")
	if byAddress {
		fields.with(object{"clientType": "ipPort", "clientIp": address[:max(split, 0)]})
	} else {
		fields.with(object{"clientType": "connection", "connectType": "GRPC", "appName": who.App, "version": who.Agent, "clientIp": who.IP})
	}
	fields["clientPort"] = address[split+1:]
	if r.dialect == v3 {
		fields["clientPort"], _ = strconv.Atoi(address[split+1:]) // A client without a port gets 0.
		return object{"connectType": nil, "appName": nil, "version": nil}.with(fields)
	}
	return fields
}

func (r *request) serviceName(key catalog.ServiceKey) object {
	return object{r.renamed("namespace", "namespaceId"): key.Namespace, r.renamed("group", "groupName"): key.Group, "serviceName": key.Name}
}

func (r *request) publisherFields(p catalog.Place) object {
	return object{"ip": p.IP, "port": p.Port, r.renamed("cluster", "clusterName"): p.Cluster}
}

func (r *request) subscriberFields(s naming.Subscriber) object {
	return object{r.renamed("app", "appName"): appOf(s), "agent": s.Client.Agent, r.renamed("addr", "address"): subscriberAddress(s)}
}

func describePublished(r *request, _ string, c naming.Client) any {
	published := nacos.Each(c.Claims, func(c ephemeral.Status) naming.Location {
		return naming.Location{Service: c.Service, Place: c.Instance.Place}
	})
	return nacos.Each(append(published, c.Persistent...), func(p naming.Location) object {
		row, info := r.serviceName(p.Service), r.publisherFields(p.Place)
		if r.dialect == v3 {
			return row.with(object{"publisherInfo": info.with(object{"clientId": nil}), "subscriberInfo": nil})
		}
		return row.with(object{"registeredInstance": info})
	})
}

func describeSubscribed(r *request, _ string, c naming.Client) any {
	return nacos.Each(c.Subscriptions, func(s naming.Subscriber) object {
		row, info := r.serviceName(s.Service), r.subscriberFields(s)
		if r.dialect == v3 {
			row["publisherInfo"], info["clientId"] = nil, nil
		}
		return row.with(object{"subscriberInfo": info})
	})
}

// addressFilter returns a test against the optional parameters ip and port.
func (r *request) addressFilter() func(ip string, port int) bool {
	wantIP, wantPort := r.text("ip"), -1
	if r.text("port") != "null" { // The maintainer SDK's way to leave it out.
		wantPort = r.integer(-1, "port")
	}
	return func(ip string, port int) bool {
		return (wantIP == "" || ip == wantIP) && (wantPort < 0 || port == wantPort)
	}
}

func listPublishers(r *request) (any, error) {
	wanted := r.addressFilter()
	d, err := r.detail()
	var rows []object
	add := func(clientID string, p catalog.Place) {
		if wanted(p.IP, p.Port) {
			rows = append(rows, r.publisherFields(p).with(object{"clientId": clientID}))
		}
	}
	for _, c := range d.Claims {
		add(c.Publisher.Session, c.Instance.Place)
	}
	for _, l := range d.Instances {
		if !l.Ephemeral {
			add(naming.PersistentClientID(l.Addr), l.Place)
		}
	}
	return rows, unlessAbsent(err)
}

// subscribers returns those of the service that the request names, from the nodes that
// answer. It leaves out those who only poll, which Nacos does not call subscribers.
func (r *request) subscribers() ([]naming.Subscriber, error) {
	all, err := do(r, ops.ListSubscribers, r.service())
	return slices.DeleteFunc(all, func(s naming.Subscriber) bool { return s.Via == naming.ViaPoll }), err
}

func listSubscriberClients(r *request) (any, error) {
	wanted := r.addressFilter()
	all, err := r.subscribers()
	var rows []object
	for _, s := range all {
		if !wanted(s.Client.IP, subscriberPort(s)) {
			continue
		}
		row := object{"ip": s.Client.IP, "port": subscriberPort(s)}
		if r.dialect == v3 {
			row = r.subscriberFields(s)
		}
		rows = append(rows, row.with(object{"clientId": s.ClientID()}))
	}
	return rows, err
}

func listSubscribers(r *request) (any, error) {
	p := r.paging(1000)
	all, err := r.subscribers()
	seen := map[[4]string]bool{} // Nacos lists the connections of one application as one.
	all = slices.DeleteFunc(all, func(s naming.Subscriber) bool {
		key := [4]string{subscriberAddress(s), s.Client.App, s.Client.Agent, s.Clusters}
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
	rows := nacos.Each(cut(p, all), func(s naming.Subscriber) object {
		row := object{"namespaceId": s.Service.Namespace, "ip": s.Client.IP, "port": subscriberPort(s), "agent": s.Client.Agent}
		if r.dialect == v3 {
			return row.with(r.serviceName(s.Service)).with(object{"appName": appOf(s), "address": fmt.Sprintf("%s:%d", s.Client.IP, subscriberPort(s))})
		}
		return row.with(object{"serviceName": nacos.GroupedName(s.Service), "app": appOf(s), "addrStr": subscriberAddress(s), "cluster": s.Clusters})
	})
	if r.dialect == v3 {
		return newPage(p, len(all), rows), err
	}
	return object{"subscribers": rows, "count": len(all)}, err
}

func namingMetrics(r *request) (any, error) {
	stats, err := do(r, ops.RegistryStats, ops.None{})
	if err != nil {
		return nil, err
	}
	clients, err := do(r, ops.ListClientIDs, ops.None{})
	kinds := map[string]int{}
	for _, id := range clients {
		_, ephemeral, _ := strings.Cut(id, "#")
		kinds[ephemeral]++
	}
	return object{
		"status": "UP", "serviceCount": stats.Services, "instanceCount": stats.Instances, "subscribeCount": stats.Subscriptions,
		"responsibleInstanceCount": stats.Owned, "responsibleClientCount": stats.Sessions,
		"clientCount": len(clients), "connectionBasedClientCount": kinds[""],
		"ephemeralIpPortClientCount": kinds["true"], "persistentIpPortClientCount": kinds["false"],
	}, err
}
