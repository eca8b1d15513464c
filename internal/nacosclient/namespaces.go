package nacosclient

import (
	"cmp"
	"context"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/config"
)

// Namespaces lists those that were created, but not the default one.
func (c *Client) Namespaces(ctx context.Context) ([]config.Namespace, error) {
	req := ask("GET /v1/console/namespaces", "GET /v3/admin/core/namespace/list", nil)
	rows, err := call[[]struct{ Namespace, NamespaceShowName, NamespaceDesc string }](ctx, c, req)
	var all []config.Namespace
	for _, row := range rows {
		if row.Namespace != "" && row.Namespace != config.DefaultNamespace {
			all = append(all, config.Namespace{ID: row.Namespace, Name: cmp.Or(row.NamespaceShowName, row.Namespace), Description: row.NamespaceDesc})
		}
	}
	return all, err
}

// Described completes a namespace of the list, in which Nacos 1.4 gives no description.
func (c *Client) Described(ctx context.Context, ns config.Namespace) (config.Namespace, error) {
	server, err := c.Server(ctx)
	if err != nil || server.Major > 1 {
		return ns, err
	}
	row, err := call[struct{ NamespaceDesc string }](ctx, c, request{route: "GET /v1/console/namespaces", params: params("show", "all", "namespaceId", ns.ID)})
	ns.Description = row.NamespaceDesc
	return ns, err
}

// CreateNamespace adds a namespace.
func (c *Client) CreateNamespace(ctx context.Context, ns config.Namespace) error {
	form := params("customNamespaceId", ns.ID, "namespaceId", ns.ID, "namespaceName", ns.Name, "namespaceDesc", ns.Description)
	return c.confirm(ctx, ask("POST /v1/console/namespaces", "POST /v3/admin/core/namespace", form))
}

// namespaceIDs returns, in order, those that were created or named, and also.
func (c *Client) namespaceIDs(ctx context.Context, also []string) ([]string, error) {
	created, err := c.Namespaces(ctx)
	ids := slices.Concat([]string{config.DefaultNamespace}, c.opts.AlsoNamespaces, also)
	for _, ns := range created {
		ids = append(ids, ns.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids), err
}
