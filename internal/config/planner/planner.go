// Package planner makes the plan of a write or of a rollout's move. It knows no kind of
// operation: it compares the configs before and after the store has tried the command.
package planner

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// A Proposal is a command that has been tried.
type Proposal struct {
	config.Trial
	// Keys are the configs that the request names. The caller has a right to each.
	Keys []config.Key
	// Withheld is the action for what the policy kept from being written.
	Withheld plan.Action
	Warnings []message.Message
	// Items are what the operation does besides the command.
	Items []plan.Item
	// Commit proposes the command, and fails with plan.ErrStale unless it still does what was tried.
	Commit func() (config.Result, error)
	// Command is what Commit proposes, to be stored in its place where it needs approval. It is zero for several commands.
	Command config.Command
}

// Authorise checks the right to change configs, or for a dry run only that to read them.
// Naming a plan takes both, since its ID tells of their content.
func Authorise(who auth.Principal, review plan.Review, keys []config.Key) (err error) {
	if !review.DryRun {
		err = config.Authorise(who, auth.Write, keys...)
	}
	if err == nil && (review.DryRun || review.Plan != "") {
		err = config.Authorise(who, auth.Read, keys...)
	}
	return err
}

// A Planner plans and commits the changes that operators make through one node.
type Planner struct {
	Store *config.Store
	Hub   *listen.Hub
}

// Carry plans what propose has tried, and commits it unless the review or a conflict forbids that. It returns
// what was done, or in a dry run would be. What needs approval is stored, and the error is a config.AwaitingError.
// If another change gets in between and the review names no plan, it starts again.
func (p Planner) Carry(ctx context.Context, who auth.Principal, review plan.Review, propose func() (Proposal, error)) (config.Result, *plan.Plan, error) {
	for last := ""; ; {
		inTouch := p.Store.Sync(ctx)
		proposal, err := propose()
		if err != nil {
			return config.Result{}, nil, Stale(review, err)
		}
		d, result := describe(proposal, who), proposal.Result
		if d.plan.Protected, err = proposal.Protected(ctx); err != nil {
			return config.Result{}, nil, err
		}
		err = review.Apply(d.plan, func() (err error) {
			if len(d.plan.Protected) > 0 && d.plan.Totals[plan.Conflict] == 0 {
				return d.file(ctx, p.Store)
			}
			result, err = d.commit(inTouch)
			return err
		})
		if err != nil && (review.Plan == "" && overtaken(err) || errors.Is(err, config.ErrProtected)) && d.plan.ID != last {
			last = d.plan.ID
			continue
		}
		if err != nil {
			return config.Result{}, nil, Stale(review, err)
		}
		if review.DryRun && !inTouch {
			d.warn("config.stale")
		}
		// Neither is part of the ID, so the change has waited for neither.
		d.compareContents(review.ShowSecrets)
		d.countListeners(ctx, p.Hub)
		return result, d.plan, nil
	}
}

func (d *description) commit(inTouch bool) (result config.Result, err error) {
	switch {
	case d.plan.Totals[plan.Conflict] == 0 && len(d.Written)+len(d.Rollouts) > 0:
		result, err = d.Commit()
	case !inTouch: // That there is nothing to do may no longer be true.
		err = durable.ErrNoQuorum
	}
	result.Existing = d.Existing
	return result, err
}

// Stale returns plan.ErrStale in place of an error which shows that the plan under review no longer holds.
func Stale(review plan.Review, err error) error {
	if review.Plan != "" && overtaken(err) && !errors.Is(err, plan.ErrStale) {
		return plan.ErrStale.With("plan.overtaken", err)
	}
	return err
}

func overtaken(err error) bool {
	return slices.ContainsFunc([]error{plan.ErrStale, config.ErrChanged, config.ErrRolloutActive, config.ErrRolloutMoved},
		func(target error) bool { return errors.Is(err, target) })
}

// A description is a plan, and what stands behind its items.
type description struct {
	Proposal
	plan *plan.Plan
	// subjects has those items of configs whose details the caller may see.
	subjects map[slot]subject
}

// A slot is the main version of a config, or one of its gray ones.
type slot struct {
	key  config.Key
	gray string
}

// A subject is what an item about a config describes. from or to may be nil.
type subject struct {
	config.Transition
	from, to *config.Version
}

func (d *description) subjectOf(item *plan.Item) (s subject, shown bool) {
	s, shown = d.subjects[slot{config.Key{Namespace: item.Namespace, Group: item.Group, DataID: item.Name}, item.Gray}]
	return s, shown && item.Kind == plan.Config
}

func describe(p Proposal, who auth.Principal) *description {
	d := &description{Proposal: p, subjects: make(map[slot]subject, len(p.Configs))}
	named, inRollout := setOf(p.Keys), map[config.Key]bool{}
	items := slices.Clone(p.Items)
	for _, r := range p.Rollouts {
		items = append(items, rolloutItem(p.Before[r.Subject], r))
		for _, key := range r.Keys {
			inRollout[key] = true
		}
	}
	for _, c := range p.Configs {
		key := c.Before.Key
		readable := reveals(who, c)
		if !readable && !named[key] { // It is in a rollout that ends, and the item of that stands for it.
			continue
		}
		for _, e := range entries(c, p.Withheld, inRollout[key]) {
			if readable {
				d.subjects[slot{key, e.Gray}] = subject{c, e.from, e.to}
			} else {
				e.Attributes, e.Notes, e.Author, e.Basis = nil, nil, "", c.Before.State() // The plan's ID must not tell of the content.
			}
			items = append(items, e.Item)
		}
	}
	d.plan = plan.New(items, slices.Clone(p.Warnings)...)
	d.warnOfSecrets(who)
	return d
}

func (d *description) warn(code string, args ...any) {
	d.plan.Warnings = append(d.plan.Warnings, message.New(code, args...))
}

func setOf(keys []config.Key) map[config.Key]bool {
	set := make(map[config.Key]bool, len(keys))
	for _, key := range keys {
		set[key] = true
	}
	return set
}

// orNone gives a version that is nil the values of none.
func orNone(v *config.Version) *config.Version { return cmp.Or(v, &config.Version{}) }
