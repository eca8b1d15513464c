package cli

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/quota"
)

type quotaCmd struct {
	List  quotaListCmd  `cmd:"" help:"List what each namespace holds and may hold."`
	Set   quotaSetCmd   `cmd:"" help:"Change some limits of a namespace. Nothing is removed from one that is over."`
	Reset quotaResetCmd `cmd:"" help:"Give a namespace the default limits again."`
}

type quotaListCmd struct{ remote }

func (c *quotaListCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.ListQuotas, ops.None{}, func(report quota.Report) {
		defaults := []any{"* (default)"}
		for _, r := range quota.Resources() {
			defaults = append(defaults, r.Format(report.Defaults.Limits.Of(r)))
		}
		rows := [][]any{defaults}
		for _, s := range report.Namespaces {
			row := []any{s.Namespace}
			for _, r := range quota.Resources() {
				row = append(row, r.Format(s.Used.Of(r))+" of "+r.Format(s.Limits.Of(r)))
			}
			rows = append(rows, row)
		}
		t.table("NAMESPACE\tCONFIGS\tBYTES\tSERVICES\tINSTANCES", rows)
	})
}

type quotaArgs struct {
	ID string `arg:"" name:"namespace" help:"Namespace id, or * for the defaults."`
	remote
}

type quotaSetCmd struct {
	Configs   int64     `placeholder:"N" help:"Most configs."`
	Bytes     node.Size `placeholder:"SIZE" help:"Most bytes in all versions of its configs, such as 500MiB."`
	Services  int64     `placeholder:"N" help:"Most services."`
	Instances int64     `placeholder:"N" help:"Most instances, summed over its services."`
	quotaArgs
}

func (c *quotaSetCmd) Run(ctx context.Context, t *terminal) error {
	warnOfUnknownNamespace(ctx, t, &c.remote, c.ID)
	limits := quota.Amounts{Configs: c.Configs, Bytes: int64(c.Bytes), Services: c.Services, Instances: c.Instances}
	return change(ctx, t, &c.remote, ops.SetQuota, ops.QuotaChange{Namespace: c.ID, Body: limits}, "set the quota of %s", c.ID)
}

type quotaResetCmd struct{ quotaArgs }

func (c *quotaResetCmd) Run(ctx context.Context, t *terminal) error {
	warnOfUnknownNamespace(ctx, t, &c.remote, c.ID)
	return change(ctx, t, &c.remote, ops.SetQuota, ops.QuotaChange{Namespace: c.ID, Replace: true}, "%s has the default quota", c.ID)
}
