package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type namespaceCmd struct {
	List   namespaceListCmd   `cmd:"" help:"List the namespaces that were created or hold something."`
	Create namespaceCreateCmd `cmd:"" aliases:"add" help:"Add a namespace."`
	Update namespaceUpdateCmd `cmd:"" help:"Change a namespace's name or description."`
	Delete namespaceDeleteCmd `cmd:"" help:"Delete a namespace that is empty, or as --contents says."`
}

type namespaceListCmd struct{ remote }

func (c *namespaceListCmd) Run(ctx context.Context, t *terminal) error {
	_, err := show(ctx, t, &c.remote, request{route: "GET /namespaces"}, func(all []ops.NamespaceInfo) {
		var rows [][]any
		for _, ns := range all {
			if ns.Implicit {
				ns.Description = "(in use, but not created)"
			}
			rows = append(rows, []any{ns.ID, ns.Name, ns.Configs, ns.Services, ns.Description})
		}
		t.table("ID\tNAME\tCONFIGS\tSERVICES\tDESCRIPTION", rows)
	})
	return err
}

type namespaceArgs struct {
	ID string `arg:"" help:"The id, which is what clients are configured with."`
	remote
}

type namespaceCreateCmd struct {
	Name        string `help:"Name to show (default: the id)."`
	Description string `help:"What it is for."`
	namespaceArgs
}

func (c *namespaceCreateCmd) Run(ctx context.Context, t *terminal) error {
	req := request{route: "POST /namespaces", body: config.Namespace{ID: c.ID, Name: cmp.Or(c.Name, c.ID), Description: c.Description}}
	_, err := show(ctx, t, &c.remote, req, func(ns config.Namespace) { t.printf("added namespace %s", ns.ID) })
	return err
}

type namespaceUpdateCmd struct {
	Name        string  `help:"Name to show."`
	Description *string `help:"What it is for."`
	namespaceArgs
}

func (c *namespaceUpdateCmd) Run(ctx context.Context, t *terminal) error {
	all, err := call[[]ops.NamespaceInfo](ctx, &c.remote, request{route: "GET /namespaces"})
	if err != nil {
		return err
	}
	at := slices.IndexFunc(all, func(ns ops.NamespaceInfo) bool { return ns.ID == c.ID })
	if at < 0 {
		return errors.New(ops.UnknownNamespace(c.ID, all))
	}
	ns := all[at].Namespace
	ns.Name, ns.Description = cmp.Or(c.Name, ns.Name), *cmp.Or(c.Description, &ns.Description)
	return c.perform(ctx, t, request{route: "PUT /namespaces", body: ns}, "updated namespace %s", c.ID)
}

type namespaceDeleteCmd struct {
	Contents string `enum:",keep,delete" default:"" placeholder:"keep|delete" help:"What becomes of its configs and services: keep serves them on; delete removes them, if no service has an instance."`
	namespaceArgs
}

func (c *namespaceDeleteCmd) Run(ctx context.Context, t *terminal) error {
	return c.perform(ctx, t, request{route: "DELETE /namespaces", query: query("id", c.ID, "contents", c.Contents)}, "removed namespace %s", c.ID)
}

// warnOfUnknownNamespace is for commands on rights, which may rightly come before
// their namespace does. It says nothing of a pattern, or if it cannot tell.
func warnOfUnknownNamespace(ctx context.Context, t *terminal, r *remote, id string) {
	if id == "" || strings.Contains(id, "*") {
		return
	}
	all, err := call[[]ops.NamespaceInfo](ctx, r, request{route: "GET /namespaces"})
	if err == nil && !slices.ContainsFunc(all, func(ns ops.NamespaceInfo) bool { return ns.ID == id }) {
		t.warnf("%s", ops.UnknownNamespace(id, all))
	}
}
