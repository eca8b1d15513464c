package nacosclient

import (
	"context"
	"encoding/json"
	"net/url"
	"strconv"

	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// serviceParams name a service as v1 wants it.
func serviceParams(key catalog.ServiceKey, more ...string) url.Values {
	return params(append(more, "namespaceId", key.Namespace, "groupName", key.Group, "serviceName", key.Group+"@@"+key.Name)...)
}

// aboutService returns a request about a service, which v3 names without its group.
func aboutService(older, v3 string, key catalog.ServiceKey, more ...string) request {
	bare := serviceParams(key, more...)
	bare.Set("serviceName", key.Name)
	return request{route: older, params: serviceParams(key, more...)}.or(request{route: v3, params: bare})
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
