package planner

import (
	"context"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// file stores the command for approval.
func (d *description) file(ctx context.Context, store *config.Store) error {
	f := config.Filing{ChangeBody: config.ChangeBody{Command: d.Command, Keys: d.Changed}, Totals: d.plan.Totals}
	switch {
	case d.Command.Write != nil:
		f.By.Message = d.Command.Write.By.Message
	case d.Command.Move != nil:
		f.By.Message = d.Command.Move.Reason
	default:
		limits := store.Limits()
		return fault.New(fault.TooLarge, "approval.too-large", d.plan.Protected[0], limits.BatchConfigs, limits.BatchBytes>>20)
	}
	for _, warning := range d.Warnings {
		f.Warnings = append(f.Warnings, message.Coded(warning))
	}
	return store.File(ctx, f, d.plan.Protected[0])
}

// Show returns the plan of a stored write or move, with the details that someone may read.
// It has no ID, since a request is named by its own.
func (p Planner) Show(ctx context.Context, who auth.Principal, body config.ChangeBody, showSecrets bool) (*plan.Plan, error) {
	trial, err := p.Store.TryCommand(body.Command)
	if err != nil {
		return nil, err
	}
	d := describe(Proposal{Trial: trial}, who)
	d.compareContents(showSecrets)
	d.countListeners(ctx, p.Hub)
	d.plan.ID = ""
	if slices.ContainsFunc(body.Keys, func(key config.Key) bool { return !who.Can(auth.Read, key.Resource()) }) {
		d.warn("approval.partly-shown")
		return d.plan, nil
	}
	for _, warning := range body.Warnings { // They may name any of the configs.
		d.plan.Warnings = append(d.plan.Warnings, warning.Worded())
	}
	return d.plan, nil
}
