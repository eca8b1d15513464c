package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

type namespaceCmd struct {
	List      namespaceListCmd      `cmd:"" help:"List the namespaces that were created or hold something."`
	Create    namespaceCreateCmd    `cmd:"" aliases:"add" help:"Add a namespace."`
	Update    namespaceUpdateCmd    `cmd:"" help:"Change a namespace's name or description."`
	Delete    namespaceDeleteCmd    `cmd:"" help:"Delete a namespace that is empty, or as --contents says, and the permissions that name it."`
	Protect   namespaceProtectCmd   `cmd:"" help:"Make every change of its configs wait for another user's approval, or change who is exempt."`
	Unprotect namespaceUnprotectCmd `cmd:"" help:"Lift the protection. This is recorded and announced."`
}

type namespaceListCmd struct{ remote }

func (c *namespaceListCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.ListNamespaces, ops.None{}, func(all []config.NamespaceInfo) {
		var rows [][]any
		for _, ns := range all {
			if ns.Implicit {
				ns.Description = "(in use, but not created)"
			}
			rows = append(rows, []any{ns.ID, ns.Name, ns.Configs, ns.Services, strings.TrimSpace(protectionOf(ns) + " " + ns.Description)})
		}
		t.table("ID\tNAME\tCONFIGS\tSERVICES\tDESCRIPTION", rows)
	})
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
	req := ops.Body(config.Namespace{ID: c.ID, Name: cmp.Or(c.Name, c.ID), Description: c.Description})
	return show(ctx, t, &c.remote, ops.CreateNamespace, req, func(ns config.Namespace) { t.printf("added namespace %s", ns.ID) })
}

type namespaceUpdateCmd struct {
	Name        string  `help:"Name to show."`
	Description *string `help:"What it is for."`
	namespaceArgs
}

func (c *namespaceUpdateCmd) Run(ctx context.Context, t *terminal) error {
	all, err := do(ctx, &c.remote, ops.ListNamespaces, ops.None{})
	if err != nil {
		return err
	}
	ns, err := config.FindNamespace(c.ID, all)
	if err != nil {
		return err
	}
	ns.Name, ns.Description = cmp.Or(c.Name, ns.Name), *cmp.Or(c.Description, &ns.Description)
	return change(ctx, t, &c.remote, ops.SaveNamespace, ops.NamespaceEdit{IfVersion: ns.Version, Body: ns.Namespace}, "updated namespace %s", c.ID)
}

type namespaceDeleteCmd struct {
	Contents config.Contents `enum:",keep,delete" default:"" placeholder:"keep|delete" help:"What becomes of its configs and services: keep serves them on; delete removes them, if no service has an instance."`
	plan.Review
	namespaceArgs
}

func (c *namespaceDeleteCmd) Run(ctx context.Context, t *terminal) error {
	in := ops.NamespaceDeletion{ID: c.ID, Contents: c.Contents, Review: c.Review}
	return show(ctx, t, &c.remote, ops.DeleteNamespace, in, func(r ops.Planned) { t.printRemoval(c.Review, r.Plan, "removed namespace %s", c.ID) })
}

// printRemoval prints the plan of a dry run, or else that it is done, with the plan's warnings.
func (t *terminal) printRemoval(review plan.Review, p *plan.Plan, done string, args ...any) {
	if review.DryRun {
		t.printDryRun(p)
		return
	}
	t.printf(done, args...)
	t.printWarnings(p)
}

// warnOfUnknownNamespace is for commands on rights, which may rightly come before
// their namespace does. It says nothing of a pattern, or if it cannot tell.
func warnOfUnknownNamespace(ctx context.Context, t *terminal, r *remote, id string) {
	if id == "" || strings.Contains(id, "*") {
		return
	}
	all, err := do(ctx, r, ops.ListNamespaces, ops.None{})
	if _, unknown := config.FindNamespace(id, all); err == nil && unknown != nil {
		t.warnf("%v", unknown)
	}
}
