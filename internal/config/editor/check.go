package editor

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// Checked compares files with what is served.
type Checked struct {
	Differs bool       `json:"differs" doc:"A config differs from its file, or is in a release and has no file. A manifest alone makes no difference."`
	Plan    *plan.Plan `json:"plan" doc:"What applying the files would do. What would refuse that is among the warnings."`
}

// asReader is asked for the right to read wherever a change would take that to write.
// It is only ever used with a dry run.
type asReader struct{ auth.Principal }

func (r asReader) Operate(_ auth.Action, resource auth.Resource) error {
	return r.Principal.Operate(auth.Read, resource)
}

// CheckRelease plans a release for someone who may only read, and never carries it out.
// A node that is out of touch refuses, since its copy may lack the very difference.
func (e *Editor) CheckRelease(ctx context.Context, who auth.Principal, key config.Key, source config.Source, req Release) (Checked, error) {
	req.DryRun, who = true, asReader{who}
	if err := cmp.Or(e.Store.RequireSync(ctx), e.admitRelease(ctx, who, key, req)); err != nil {
		return Checked{}, err
	}
	d, err := e.draftAnyway(ctx, who, key, source, req)
	if err != nil {
		return Checked{}, err
	}
	outcome, err := e.submitRelease(ctx, who, d, req.Options)
	if err != nil {
		return Checked{}, err
	}
	return d.checked(outcome.Plan, key.DataID), nil
}

// CheckTree is CheckRelease for a tree.
func (e *Editor) CheckTree(ctx context.Context, who auth.Principal, scope TreeScope, source config.Source, req Tree) (Checked, error) {
	req.DryRun, who = true, asReader{who}
	if err := e.Store.RequireSync(ctx); err != nil {
		return Checked{}, err
	}
	whole, err := e.draftTree(ctx, who, scope, source, req, e.draftAnyway)
	if err != nil {
		return Checked{}, err
	}
	_, p, err := e.Commit(ctx, who, whole.Write, req.Review, whole.Warnings()...)
	if err != nil {
		return Checked{}, beyondLimits(err)
	}
	return whole.checked(p, scope.Manifest), nil
}

// draftAnyway is draft, but makes a warning of a refusal to undo someone else's
// work: that is the very difference which a check is to show.
func (e *Editor) draftAnyway(ctx context.Context, who auth.Principal, key config.Key, source config.Source, req Release) (Draft, error) {
	var refusals []message.Message
	for {
		d, err := e.draft(ctx, who, key, source, req)
		switch {
		case errors.Is(err, errDrifted) && !req.Overwrite:
			req.Overwrite = true
		case errors.Is(err, errOtherRelease) && !req.TakeOver:
			req.TakeOver = true
		case len(refusals) > 0:
			d.Remarks, d.Overwritten = append(refusals, d.Remarks...), nil
			return d, err
		default:
			return d, err
		}
		refusals = append(refusals, message.New("release.would-refuse", err))
	}
}

func (d Draft) checked(p *plan.Plan, manifest string) Checked {
	changes := slices.ContainsFunc(p.Items, func(item plan.Item) bool {
		return item.Kind == plan.Config && item.Action != plan.Unchanged && item.Name != manifest
	})
	return Checked{Differs: changes || d.leavesBehind, Plan: p}
}
