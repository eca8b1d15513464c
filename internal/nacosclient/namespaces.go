package nacosclient

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/config"
)

// Namespaces lists those that were created, but not the default one.
func (c *Client) Namespaces(ctx context.Context) ([]config.Namespace, error) {
	req, err := c.pick(ctx, request{route: "GET /v1/console/namespaces"}, request{route: "GET /v3/admin/core/namespace/list"})
	if err != nil {
		return nil, err
	}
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
	req, err := c.pick(ctx, request{route: "POST /v1/console/namespaces", params: form}, request{route: "POST /v3/admin/core/namespace", params: form})
	if err != nil {
		return err
	}
	return c.confirm(ctx, req)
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

// pick returns the form of a request that the server understands.
func (c *Client) pick(ctx context.Context, older, v3 request) (request, error) {
	server, err := c.Server(ctx)
	if server.v3() {
		return v3, err
	}
	return older, err
}

// confirm makes a write that Nacos answers with true or false.
func (c *Client) confirm(ctx context.Context, req request) error {
	done, err := call[bool](ctx, c, req)
	if err == nil && !done {
		err = &RefusalError{Host: c.Host(), Route: req.route, Status: http.StatusOK, Text: "false"}
	}
	return err
}
