package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/edits"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type instanceCmd struct {
	Edit    instanceEditCmd    `cmd:"" help:"Set the weight or metadata of instances."`
	Disable instanceDisableCmd `cmd:"" help:"Keep instances out of the lists, also after they restart."`
	Enable  instanceEnableCmd  `cmd:"" help:"Put disabled instances back."`
	Edits   instanceEditsCmd   `cmd:"" help:"List edits, also of instances that are away."`
	Undo    instanceUndoCmd    `cmd:"" help:"Undo all edits of instances, also of those that are away."`
}

// editScope has the flags that narrow down whose edits are meant.
type editScope struct {
	anywhere
	Cluster string `placeholder:"NAME" help:"Only in this cluster of the service."`
	remote
}

func (s *editScope) selected(service, address string) edits.Target {
	return edits.Target{Target: s.target(service, address), Cluster: s.Cluster}
}

// editing has the arguments of a command that edits.
type editing struct {
	instanceArgs
	editScope
}

type lasting struct {
	Lasts ops.Duration `placeholder:"DURATION" help:"End the edit by itself after this time (default: when it is undone)."`
}

func (c *editing) save(ctx context.Context, t *terminal, body ops.InstanceEdit, lasts ops.Duration) error {
	in := ops.Editing{Target: c.selected(c.split()), Lasts: lasts, Body: body}
	return show(ctx, t, &c.remote, ops.EditInstances, in, func(list []naming.ListedEdit) {
		t.printf("Saved.")
		printEdits(t, list)
	})
}

type instanceEditCmd struct {
	editing
	Weight   *float64          `placeholder:"NUMBER" help:"The weight, from 0 to 10000."`
	Metadata map[string]string `placeholder:"KEY=VALUE" mapsep:"none" help:"A metadata key to set. May be repeated."`
	Unset    []string          `placeholder:"KEY" sep:"none" help:"A metadata key that goes back to what the application registers. May be repeated."`
	lasting
}

// Validate is called by kong.
func (c *instanceEditCmd) Validate() error {
	if c.Weight == nil && len(c.Metadata)+len(c.Unset) == 0 {
		return errors.New("give --weight, --metadata or --unset")
	}
	return nil
}

func (c *instanceEditCmd) Run(ctx context.Context, t *terminal) error {
	return c.save(ctx, t, ops.InstanceEdit{Edit: catalog.Edit{Weight: c.Weight, Metadata: c.Metadata}, Unset: c.Unset}, c.Lasts)
}

type instanceDisableCmd struct {
	editing
	lasting
}

func (c *instanceDisableCmd) Run(ctx context.Context, t *terminal) error {
	return c.save(ctx, t, ops.InstanceEdit{Edit: catalog.Edit{Enabled: new(false)}}, c.Lasts)
}

type instanceEnableCmd struct{ editing }

func (c *instanceEnableCmd) Run(ctx context.Context, t *terminal) error {
	return c.save(ctx, t, ops.InstanceEdit{Edit: catalog.Edit{Enabled: new(true)}}, ops.Duration{})
}

// editSelection has the arguments of a command about edits that exist.
type editSelection struct {
	subjectArgs
	editScope
}

type instanceEditsCmd struct{ editSelection }

func (c *instanceEditsCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.ListEdits, c.selected(c.split()), func(list []naming.ListedEdit) {
		printEdits(t, list)
		if len(list) == 0 {
			t.warnf("no edits")
		}
	})
}

type instanceUndoCmd struct{ editSelection }

func (c *instanceUndoCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.UndoEdits, c.selected(c.split()), func(list []naming.ListedEdit) {
		for _, e := range list {
			t.printf("Undid %s at %s of %s.", editedValues(e.Edit), e.Place.Addr, serviceName(e.Service))
		}
	})
}

func printEdits(t *terminal, list []naming.ListedEdit) {
	var rows [][]any
	for _, e := range list {
		var until any = e.Until
		switch e.Ends {
		case naming.EndsNever:
			until = "it is undone"
		case naming.EndsWithInstance:
			until = "60s after the instance leaves"
		}
		state := "registered"
		if e.Awaited {
			state = "awaited"
		} else if e.Away {
			state = "away"
		}
		rows = append(rows, []any{serviceName(e.Service), e.Place.Addr, e.Place.Cluster, state, editedValues(e.Edit), e.Actor, until})
	}
	t.table("SERVICE\tADDRESS\tCLUSTER\tINSTANCE\tEDIT\tBY\tUNTIL", rows)
	if slices.ContainsFunc(list, func(e naming.ListedEdit) bool { return e.Deferred }) {
		t.printf("Changes made without a quorum are in force on the nodes that can be reached, and are stored when it returns.")
	}
}

func editedValues(e catalog.Edit) string {
	parts := strings.Fields(catalog.Edit{Weight: e.Weight, Enabled: e.Enabled}.String())
	for _, key := range slices.Sorted(maps.Keys(e.Metadata)) {
		parts = append(parts, "metadata."+key+"="+e.Metadata[key])
	}
	return strings.Join(parts, " ")
}
