package nacosclient

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

const (
	// MirrorKey marks, in its metadata, an instance that a bridge registered.
	// The value is the address of the server that has the original.
	MirrorKey = "rollcall.mirror"
	// onePage holds every list. Nacos's pages of services have no order, and
	// 1.4 counts them from 0 in one place.
	onePage = "1000000"
)

// IsMirror reports whether a bridge registered the instance.
func IsMirror(i importer.Registration) bool { return i.Metadata[MirrorKey] != "" }

// Snapshot is the services of a server at one time.
type Snapshot struct {
	Services []importer.RegisteredService
	// Unread are the namespaces that could not be listed, and why.
	Unread map[string]error
	// Unlisted, unless nil, is why there may be further namespaces with services.
	Unlisted error
	// read are the namespaces that were listed, or nil for all.
	read map[string]bool
}

// Covers reports whether the snapshot tells what is in a namespace.
func (s Snapshot) Covers(namespace string) bool { return s.read == nil || s.read[namespace] }

// A catalogCache remembers what takes Nacos further requests to tell.
type catalogCache struct {
	mu sync.Mutex // Held while a snapshot is taken.
	// ephemeral is the kind of each instance in the last snapshot.
	ephemeral map[placed]bool
	explorer  explorer
	// namespaces are those that were created, as of listed.
	namespaces []string
	listed     time.Time
}

type placed struct {
	service catalog.ServiceKey
	catalog.Place
}

// host is an instance in any of Nacos's descriptions of one.
type host struct {
	IP                      string
	Port                    int
	Weight                  float64
	Valid, Healthy, Enabled bool
	Ephemeral               *bool
	Metadata                map[string]string
}

type catalogRow struct {
	ServiceName, GroupName string
	ClusterMap             map[string]struct{ Hosts []host }
}

// Snapshot lists all instances, disabled and unhealthy ones too, in the
// namespaces that the server knows and in also. The default namespace is read
// last, so what is found there was true after the rest.
func (c *Client) Snapshot(ctx context.Context, also ...string) (Snapshot, error) {
	server, err := c.Server(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	if server.Rollcall {
		services, err := API(ctx, c, ops.ListRegistrations, ops.None{})
		return Snapshot{Services: services}, err
	}
	c.catalog.mu.Lock()
	defer c.catalog.mu.Unlock()
	if err := c.relistNamespaces(ctx); err != nil {
		return Snapshot{}, err
	}
	used, unlisted := c.catalog.explorer.namespaces(ctx, c, server)
	namespaces := slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.catalog.namespaces, also, used))))
	namespaces = append(slices.DeleteFunc(namespaces, func(id string) bool { return id == catalog.DefaultNamespace }), catalog.DefaultNamespace)
	snapshot, kinds := Snapshot{Unread: map[string]error{}, Unlisted: unlisted, read: map[string]bool{}}, map[placed]bool{}
	for _, namespace := range namespaces {
		services, err := c.servicesOf(ctx, server, namespace, kinds)
		switch {
		case err == nil:
			snapshot.Services, snapshot.read[namespace] = append(snapshot.Services, services...), true
		case namespace == catalog.DefaultNamespace || errors.Is(err, ErrUnreachable):
			return Snapshot{}, err
		default:
			snapshot.Unread[namespace] = err
		}
	}
	c.catalog.ephemeral = kinds
	return snapshot, nil
}

// relistNamespaces asks only now and then, since each answer costs Nacos a query
// per namespace. While its database is down the last list stands: services are not in there.
func (c *Client) relistNamespaces(ctx context.Context) error {
	const patience = 5 * time.Second
	k := &c.catalog
	if k.namespaces != nil {
		if time.Since(k.listed) < listPause {
			return nil
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	ids, err := c.namespaceIDs(ctx, nil)
	if err == nil {
		k.namespaces = ids
	} else if k.namespaces == nil {
		return err
	}
	k.listed = time.Now()
	return nil
}

func (c *Client) servicesOf(ctx context.Context, server Server, namespace string, kinds map[placed]bool) ([]importer.RegisteredService, error) {
	req := request{route: "GET /v1/ns/catalog/services", params: params("namespaceId", namespace, "withInstances", "true", "pageNo", "1", "pageSize", onePage)}
	var rows []catalogRow
	var err error
	if server.v3() {
		req.route = "GET /v3/admin/ns/service/list"
		var page struct{ PageItems []catalogRow }
		page, err = call[struct{ PageItems []catalogRow }](ctx, c, req)
		rows = page.PageItems
	} else {
		rows, err = call[[]catalogRow](ctx, c, req)
	}
	if err != nil {
		return nil, err
	}
	services := make([]importer.RegisteredService, len(rows))
	for i, row := range rows {
		key := catalog.ServiceKey{Namespace: namespace, Group: row.GroupName, Name: row.ServiceName}
		services[i].Key = key
		for _, cluster := range slices.Sorted(maps.Keys(row.ClusterMap)) {
			for _, h := range row.ClusterMap[cluster].Hosts {
				r := importer.Registration{Place: h.place(cluster), Weight: h.Weight, Healthy: h.Valid || h.Healthy, Enabled: h.Enabled, Metadata: h.Metadata}
				known, err := c.learnKind(ctx, key, &r, h.Ephemeral, kinds)
				if err != nil {
					return nil, err
				} else if known {
					services[i].Instances = append(services[i].Instances, r)
				}
			}
		}
	}
	return services, nil
}

func (h host) place(cluster string) catalog.Place {
	return catalog.Place{Addr: catalog.Addr{IP: h.IP, Port: h.Port}, Cluster: cluster}
}

// learnKind sets r.Ephemeral, and reports false if the instance has gone
// meanwhile. Before Nacos 3 that takes a request for each new one's cluster.
func (c *Client) learnKind(ctx context.Context, key catalog.ServiceKey, r *importer.Registration, said *bool, kinds map[placed]bool) (known bool, err error) {
	at := placed{key, r.Place}
	if said != nil || IsMirror(*r) {
		r.Ephemeral = said == nil || *said
		return true, nil
	}
	if kind, remembered := c.catalog.ephemeral[at]; remembered {
		kinds[at] = kind
	}
	if _, known := kinds[at]; !known {
		page, err := call[struct{ List []host }](ctx, c, request{
			route: "GET /v1/ns/catalog/instances", params: serviceParams(key, "clusterName", r.Cluster, "pageNo", "1", "pageSize", onePage),
		})
		if err != nil && Status(err) != http.StatusNotFound {
			return false, err
		}
		for _, h := range page.List {
			kinds[placed{key, h.place(r.Cluster)}] = h.Ephemeral == nil || *h.Ephemeral
		}
	}
	r.Ephemeral, known = kinds[at]
	return known, nil
}
