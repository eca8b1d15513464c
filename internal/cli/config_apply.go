package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

type configApplyCmd struct {
	configDirectory
	Check bool `help:"Change nothing, print the plan, and exit 1 if the server differs. It needs only the right to read."`
	editor.Release
	Source  string     `placeholder:"NAME" help:"Where the files are kept (default: the Git repository and the folder in it, else the directory's path)."`
	Staging stageFlags `embed:""`
}

// Validate is called by kong.
func (c *configApplyCmd) Validate() error {
	if c.Tree && (c.Base != nil || c.Staging.stage() != nil) {
		return errors.New("--base and rollouts are for one release: apply DIR/NAMESPACE/GROUP with -n and -g in place of --tree")
	}
	return nil
}

func (c *configApplyCmd) Run(ctx context.Context, t *terminal) error {
	files, err := c.read(t)
	if err != nil {
		return err
	}
	source := cmp.Or(config.Source(c.Source), sourceOf(ctx, c.Dir))
	if c.Tree {
		return c.applyTree(ctx, t, source, files)
	}
	c.Files, c.Stage = files, c.Staging.stage()
	req := ops.ReleaseRequest{ConfigName: c.manifest(), Source: source, Body: c.Release}
	if c.Check {
		req.Body.DryRun = true // So a lost answer leaves no doubt.
		return checkFiles(ctx, t, &c.configDirectory, ops.CheckRelease, req)
	}
	return show(ctx, t, &c.remote, ops.PutRelease, req, t.printOutcome)
}

func (c *configApplyCmd) applyTree(ctx context.Context, t *terminal, source config.Source, files []editor.File) error {
	req := ops.TreeRequest{TreeScope: c.scope(), Source: source, Body: editor.Tree{
		NoCheck: c.NoCheck, Prune: c.Prune, Overwrite: c.Overwrite, TakeOver: c.TakeOver, Message: c.Message, Review: c.Review,
	}}
	for _, file := range files {
		names := strings.Split(file.DataID, "/")
		key := config.Key{Namespace: names[0], Group: names[1], DataID: names[2]}
		req.Body.Files = append(req.Body.Files, editor.TreeFile{Key: key, Content: file.Content})
	}
	if c.Check {
		req.Body.DryRun = true
		return checkFiles(ctx, t, &c.configDirectory, ops.CheckTree, req)
	}
	return show(ctx, t, &c.remote, ops.PutTree, req, func(done ops.Planned) {
		if c.DryRun {
			t.printDryRun(done.Plan)
		} else {
			t.printApplied(done.Plan)
		}
	})
}

func checkFiles[In any](ctx context.Context, t *terminal, c *configDirectory, op ops.Operation[In, editor.Checked], in In) error {
	checked, err := report(ctx, t, &c.remote, op, in, func(checked editor.Checked) {
		t.printPlan(checked.Plan)
		if !checked.Differs {
			t.printf("the server has the configs of %s", c.Dir)
		}
	})
	if err == nil && checked.Differs {
		return fmt.Errorf("the server differs from %s", c.Dir)
	}
	return err
}

// printApplied lists the configs that a plan has changed.
func (t *terminal) printApplied(p *plan.Plan) {
	t.printWarnings(p)
	done := map[plan.Action]string{plan.Delete: "deleted", plan.Replace: "updated", plan.Create: "created"}
	for _, item := range p.Items {
		if done[item.Action] != "" && item.Kind == plan.Config {
			t.printf("%s/%s/%s %s", item.Namespace, item.Group, item.Name, strings.TrimSpace(item.Gray+" "+done[item.Action]))
		}
	}
	if !p.Changes() {
		t.printf("nothing has changed")
	}
}
