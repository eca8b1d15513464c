package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/approval"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type changeCmd struct {
	List    changeListCmd    `cmd:"" help:"List the change requests that wait for approval."`
	Show    changeShowCmd    `cmd:"" help:"Show a request and its plan, or wait for its decision."`
	Approve changeApproveCmd `cmd:"" help:"Approve another user's request, which applies it."`
	Reject  changeRejectCmd  `cmd:"" help:"Reject a request, or withdraw your own."`
}

type changeListCmd struct{ request[approval.Filter] }

func (c *changeListCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.ListChanges, c.In, func(all []config.ChangeRequest) {
		var rows [][]any
		for _, r := range all {
			what := r.Configs[0].String()
			if others := r.Count() - 1; others > 0 {
				what += fmt.Sprintf(" and %d more", others)
			}
			rows = append(rows, []any{r.ID, r.State, r.Requested, r.By.AuthorName(), r.Kind, what, r.By.Message})
		}
		t.table("ID\tSTATE\tREQUESTED\tBY\tKIND\tCONFIGS\tMESSAGE", rows)
		if len(all) == 0 && !c.In.All {
			t.warnf("no request is pending; --all also lists those that are closed")
		}
	})
}

type changeShowCmd struct {
	request[ops.ChangeQuery]
	Wait time.Duration `placeholder:"DURATION" help:"Wait until the request is decided; fail unless it was applied."`
}

func (c *changeShowCmd) Run(ctx context.Context, t *terminal) error {
	for deadline := time.Now().Add(c.Wait); time.Now().Before(deadline) && c.undecided(ctx); {
		if !clock.Sleep(ctx, time.Second) {
			break
		}
	}
	r, err := report(ctx, t, &c.remote, ops.ShowChange, c.In, func(r approval.Shown) {
		t.printChange(r.ChangeRequest)
		if r.Plan != nil {
			t.printPlan(r.Plan)
		} else {
			for _, key := range r.Configs {
				t.printf("  %-10s %s", "config", key)
			}
		}
		if !r.Refusal.IsZero() {
			t.printf("%s", r.Refusal)
		} else if r.Plan != nil {
			t.printf("to apply exactly this: rollcall change approve %d", r.ID)
		}
	})
	switch {
	case err != nil:
		return err
	case r.OutOfTouch && r.State == config.ChangePending:
		return errors.New("the node is out of touch with the leader: the request may have been decided")
	case c.Wait > 0 && !r.State.Applied():
		return fmt.Errorf("change %d is %s, and was not applied", r.ID, r.State)
	}
	return nil
}

// undecided asks for the list, which costs the node no plan. A request outlives the restart of a node, and so does the wait.
func (c *changeShowCmd) undecided(ctx context.Context) bool {
	pending, err := do(ctx, &c.remote, ops.ListChanges, approval.Filter{})
	for _, r := range pending {
		if r.ID == c.In.ID {
			return true
		}
	}
	return fault.KindOf(err) == fault.Unavailable
}

func (t *terminal) printChange(r config.ChangeRequest) {
	t.printf("change %d: %s", r.ID, r.State)
	t.printf("  %-10s %s", "message", r.By.Message)
	t.printf("  %-10s %s by %s", "requested", r.Requested, r.By.AuthorName())
	if r.KeyMaker != "" {
		t.printf("  %-10s %s", "key of", r.KeyMaker)
	}
	switch {
	case r.Closed.IsZero():
		t.printf("  %-10s %s", "expires", r.Expires)
	case r.ClosedBy == "":
		t.printf("  %-10s %s", r.State, r.Closed)
	default:
		t.printf("  %-10s %s by %s", r.State, r.Closed, r.ClosedBy)
	}
	if r.Reason.Text != "" {
		t.printf("  %-10s %s", "reason", r.Reason.Text)
	}
}

type changeApproveCmd struct{ request[ops.ChangeApproval] }

func (c *changeApproveCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.ApproveChange, c.In, func(done ops.AppliedChange) {
		t.printChange(done.ChangeRequest)
		t.warnOfUnwiped(done.Unwiped)
	})
}

type changeRejectCmd struct{ request[ops.ChangeDecision] }

func (c *changeRejectCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.RejectChange, c.In, t.printChange)
}

// printAwaiting prints the number of the request that a change was stored as, if it was.
func (t *terminal) printAwaiting(r *remote, err error) {
	awaiting, stored := errors.AsType[config.AwaitingError](err)
	switch {
	case !stored:
	case r.JSON:
		t.json(map[string]any{"change": awaiting.ID, "state": config.ChangePending})
	default:
		t.printf("requested change %d", awaiting.ID)
	}
}

type namespaceProtectCmd struct {
	request[ops.NamespaceProtection]
}

func (c *namespaceProtectCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.ProtectNamespace, c.In, func(p config.Protection) {
		t.printf("namespace %s is protected; exempt: %s", c.In.ID, cmp.Or(exemptionList(p), "nobody"))
	})
}

func exemptionList(p config.Protection) string {
	var words []string
	for _, x := range p.Exempt {
		words = append(words, x.String())
	}
	return strings.Join(words, ",")
}

// protectionOf begins a namespace's description in the list.
func protectionOf(ns config.NamespaceInfo) string {
	if ns.Protection == nil {
		return ""
	}
	return strings.TrimSuffix("(protected; exempt: "+exemptionList(*ns.Protection), "; exempt: ") + ")"
}

type namespaceUnprotectCmd struct {
	request[ops.ProtectionLifting]
}

func (c *namespaceUnprotectCmd) Run(ctx context.Context, t *terminal) error {
	return change(ctx, t, &c.remote, ops.UnprotectNamespace, c.In, "namespace %s is no longer protected", c.In.ID)
}
