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

// Show returns the plan of a stored command, with the details that someone may read.
// It has no ID, since a request is named by its own.
func (p Planner) Show(ctx context.Context, who auth.Principal, body config.ChangeBody, showSecrets bool) (*plan.Plan, error) {
	unseen, err := p.Unseen(who, body)
	if err != nil {
		return nil, err
	}
	readable := slices.DeleteFunc(slices.Clone(body.Keys), func(key config.Key) bool { return !who.Can(auth.Read, key.Resource()) })
	d, err := p.describeStored(who, body.Command, readable)
	if err != nil {
		return nil, err
	}
	d.compareContents(showSecrets)
	d.countListeners(ctx, p.Hub)
	d.plan.ID = ""
	if len(unseen) > 0 {
		d.warn("approval.partly-shown")
		return d.plan, nil
	}
	for _, warning := range body.Warnings { // They may tell of any of the configs.
		d.plan.Warnings = append(d.plan.Warnings, warning.Worded())
	}
	return d.plan, nil
}

func (p Planner) describeStored(who auth.Principal, c config.Command, readable []config.Key) (*description, error) {
	if c.Purge == nil {
		trial, err := p.Store.TryCommand(c)
		if err != nil {
			return nil, err
		}
		return describe(Proposal{Trial: trial, Keys: readable}, who), nil
	}
	whole, err := p.Store.PlanPurge(c)
	if err != nil {
		return nil, err
	}
	named := setOf(readable)
	items := slices.DeleteFunc(whole.Items, func(i plan.Item) bool {
		return !named[config.Key{Namespace: i.Namespace, Group: i.Group, DataID: i.Name}]
	})
	return &description{plan: plan.New(items, whole.Warnings...)}, nil
}

// Unseen returns the configs of a stored command of which its plan does not tell someone everything.
func (p Planner) Unseen(who auth.Principal, body config.ChangeBody) (keys []config.Key, _ error) {
	if body.Purge != nil { // Its plan has no content.
		return slices.DeleteFunc(slices.Clone(body.Keys), func(key config.Key) bool { return who.Can(auth.Read, key.Resource()) }), nil
	}
	trial, err := p.Store.TryCommand(body.Command)
	changed := setOf(body.Keys)
	for _, c := range trial.Configs {
		if changed[c.Before.Key] && !reveals(who, c) {
			keys = append(keys, c.Before.Key)
		}
	}
	return keys, err
}
