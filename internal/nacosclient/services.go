package nacosclient

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// clusterRow is a cluster's settings under the names of v1 and of v3.
type clusterRow struct {
	Name                                     string
	Metadata                                 map[string]string
	HealthChecker                            wire.Checker
	DefaultCheckPort, HealthyCheckPort       int
	DefCkport                                int // Nacos 1.4 checks this port, whatever the others say.
	UseIPPort4Check, UseInstancePortForCheck bool
}

func (r clusterRow) settings() catalog.ClusterSettings {
	h := r.HealthChecker
	return catalog.ClusterSettings{Metadata: r.Metadata, Check: catalog.Check{
		Type: catalog.CheckType(cmp.Or(h.Type, "TCP")), Port: cmp.Or(r.DefCkport, r.DefaultCheckPort, r.HealthyCheckPort),
		UseInstancePort: r.UseIPPort4Check || r.UseInstancePortForCheck,
		Path:            h.Path, Headers: h.Headers, ExpectedStatus: h.Expected, User: h.User, Password: h.Password, Query: h.Command,
	}}
}

type serviceRow struct {
	ProtectThreshold float64
	Metadata         map[string]string
	Selector         wire.Selector
}

// Settings returns those of a service and its clusters that are not the defaults.
func (c *Client) Settings(ctx context.Context, key catalog.ServiceKey) (values *naming.ServiceValues, clusters map[string]catalog.ClusterSettings, err error) {
	req := aboutService("GET /v1/ns/catalog/service", "GET /v3/admin/ns/service", key)
	detail, err := call[struct {
		serviceRow
		Service    *serviceRow
		Clusters   []clusterRow
		ClusterMap map[string]clusterRow
	}](ctx, c, req)
	if Status(err) == http.StatusNotFound { // It was empty, and has been cleaned away.
		return nil, nil, nil
	}
	rows := map[string]clusterRow{}
	maps.Copy(rows, detail.ClusterMap)
	for _, row := range detail.Clusters {
		rows[row.Name] = row
	}
	clusters = map[string]catalog.ClusterSettings{}
	for name, row := range rows {
		if s := row.settings(); len(s.Metadata) > 0 || s.Check.Type != catalog.CheckTCP || !s.Check.UseInstancePort {
			clusters[name] = s
		}
	}
	return cmp.Or(detail.Service, &detail.serviceRow).values(), clusters, err
}

func (r *serviceRow) values() *naming.ServiceValues {
	values := naming.ServiceValues{ProtectThreshold: r.ProtectThreshold, Metadata: r.Metadata}
	if r.Selector.Type != "" && r.Selector.Type != "none" {
		selector, _ := json.Marshal(r.Selector) // Strings always encode.
		values.Selector = string(selector)
	}
	if values.ProtectThreshold == 0 && len(values.Metadata) == 0 && values.Selector == "" {
		return nil
	}
	return &values
}

// Subscriber is a client that has the list of a service pushed to it.
type Subscriber struct{ IP, App, AppName, Agent string }

// Subscribers lists those of a service, on all nodes.
func (c *Client) Subscribers(ctx context.Context, key catalog.ServiceKey) ([]Subscriber, error) {
	req := aboutService("GET /v1/ns/service/subscribers", "GET /v3/admin/ns/service/subscribers", key, "pageNo", "1", "pageSize", onePage, "aggregation", "true")
	page, err := call[struct{ Subscribers, PageItems []Subscriber }](ctx, c, req)
	return append(page.Subscribers, page.PageItems...), err
}

// Listeners lists the addresses that listen to a config, on all nodes.
func (c *Client) Listeners(ctx context.Context, e Entry) ([]string, error) {
	req := request{
		route: "GET /v1/cs/configs/listener", params: e.params(),
		v3: "GET /v3/admin/cs/config/listener", v3Params: e.params("aggregation", "true"),
	}
	found, err := call[struct {
		Older           map[string]string `json:"lisentersGroupkeyStatus"` // Nacos spells it so.
		ListenersStatus map[string]string
	}](ctx, c, req)
	return slices.Concat(slices.Collect(maps.Keys(found.Older)), slices.Collect(maps.Keys(found.ListenersStatus))), err
}

// serviceParams name a service as v1 wants it.
func serviceParams(key catalog.ServiceKey, more ...string) url.Values {
	return params(append(more, "namespaceId", key.Namespace, "groupName", key.Group, "serviceName", key.Group+"@@"+key.Name)...)
}

// aboutService returns a request about a service, which v3 names without its group.
func aboutService(older, v3 string, key catalog.ServiceKey, more ...string) request {
	bare := serviceParams(key, more...)
	bare.Set("serviceName", key.Name)
	return request{route: older, params: serviceParams(key, more...), v3: v3, v3Params: bare}
}

func (c *Client) changeInstance(ctx context.Context, older, v3 string, key catalog.ServiceKey, i importer.Registration, more ...string) error {
	_, err := c.send(ctx, aboutService(older, v3, key, append(more,
		"ip", i.IP, "port", strconv.Itoa(i.Port), "clusterName", i.Cluster, "ephemeral", strconv.FormatBool(i.Ephemeral))...))
	return err
}

func weightParam(i importer.Registration) string {
	return strconv.FormatFloat(min(max(i.Weight, 0), catalog.MaxWeight), 'f', -1, 64)
}

// Register registers an instance without a connection.
func (c *Client) Register(ctx context.Context, key catalog.ServiceKey, i importer.Registration) error {
	metadata := []byte("{}")
	if len(i.Metadata) > 0 {
		metadata, _ = json.Marshal(i.Metadata) // A map of strings always encodes.
	}
	return c.changeInstance(ctx, "POST /v1/ns/instance", "POST /v3/client/ns/instance", key, i,
		"weight", weightParam(i), "enabled", strconv.FormatBool(i.Enabled), "healthy", strconv.FormatBool(i.Healthy), "metadata", string(metadata))
}

// Beat renews an instance and makes it healthy. It does nothing for one that is gone.
func (c *Client) Beat(ctx context.Context, key catalog.ServiceKey, i importer.Registration) error {
	return c.changeInstance(ctx, "PUT /v1/ns/instance/beat", "POST /v3/client/ns/instance", key, i, "heartBeat", "true")
}

// Deregister undoes Register. It leaves alone what a gRPC connection registered.
func (c *Client) Deregister(ctx context.Context, key catalog.ServiceKey, i importer.Registration) error {
	return c.changeInstance(ctx, "DELETE /v1/ns/instance", "DELETE /v3/client/ns/instance", key, i)
}

// Adjust sets the weight and the enabled flag as an operator does, over any
// earlier edit. Rollcall keeps no edit of what equals the registration.
func (c *Client) Adjust(ctx context.Context, key catalog.ServiceKey, i importer.Registration) error {
	return c.changeInstance(ctx, "PATCH /v1/ns/instance", "PUT /v3/admin/ns/instance/partial", key, i, "weight", weightParam(i), "enabled", strconv.FormatBool(i.Enabled))
}
