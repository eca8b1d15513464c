package cli

import (
	"context"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type authCmd struct {
	Status    authStatusCmd    `cmd:"" help:"Show the server's mode and who it takes you for."`
	Report    authReportCmd    `cmd:"" help:"List who would be refused what if --auth observe became --auth on."`
	Enforce   authEnforceCmd   `cmd:"" help:"Refuse calls in one namespace while the others are still observed."`
	Observe   authObserveCmd   `cmd:"" help:"Go back to observing a namespace."`
	RotateKey authRotateKeyCmd `cmd:"" help:"Replace the key that signs tokens."`
}

type authStatusCmd struct{ remote }

func (c *authStatusCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.WhoAmI, ops.None{}, func(me ops.Identity) {
		t.table("MODE\tUSER\tROLES", [][]any{{me.Mode, me.Name, strings.Join(me.Roles, ",")}})
	})
}

type authReportCmd struct{ request[ops.ReportQuery] }

func (c *authReportCmd) Run(ctx context.Context, t *terminal) error {
	report, err := report(ctx, t, &c.remote, ops.ReportAccess, c.In, func(report ops.AccessReport) {
		var rows [][]any
		for _, o := range report.Observations {
			rows = append(rows, []any{o.App, o.User, o.Reason, o.Action, o.Pattern(), o.Calls, o.Last, strings.Join(o.Addresses, ",")})
		}
		t.table("APP\tUSER\tREASON\tACTION\tRESOURCE\tCALLS\tLAST\tFROM", rows)
		switch {
		case report.Since.IsZero():
			t.printf("not every node could say since when it observes, so calls that would be refused may be missing")
		case len(rows) == 0:
			t.printf("no call was seen that would be refused since %s", report.Since)
		}
		if len(report.Enforced) > 0 {
			t.printf("enforced already: %s", strings.Join(report.Enforced, ", "))
		}
	})
	if err != nil {
		return err
	}
	warnUnreachable(t, report.Unreachable)
	if report.Dropped > 0 {
		t.warnf("%d older lines were dropped because the report is full", report.Dropped)
	}
	if report.Mode != auth.Observe {
		t.warnf("this node's mode is %s: only --auth observe fills the report", report.Mode)
	}
	return nil
}

type authEnforceCmd struct{ request[ops.Enforcement] }

func (c *authEnforceCmd) Run(ctx context.Context, t *terminal) error {
	warnOfUnknownNamespace(ctx, t, &c.remote, c.In.Namespace)
	return change(ctx, t, &c.remote, ops.Enforce, c.In, "nodes in observe mode now enforce rights in %s", c.In.Namespace)
}

type authObserveCmd struct{ request[ops.Enforcement] }

func (c *authObserveCmd) Run(ctx context.Context, t *terminal) error {
	return change(ctx, t, &c.remote, ops.Observe, c.In, "nodes in observe mode now only observe %s", c.In.Namespace)
}

type authRotateKeyCmd struct{ request[ops.KeyRotation] }

func (c *authRotateKeyCmd) Run(ctx context.Context, t *terminal) error {
	return change(ctx, t, &c.remote, ops.RotateKey, c.In, "new tokens are signed with a new key")
}
