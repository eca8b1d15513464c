package cli

import (
	"context"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type keyCmd struct {
	Create keyCreateCmd `cmd:"" aliases:"add" help:"Make a key, and print its user name and password once."`
	List   keyListCmd   `cmd:"" help:"List the keys with their roles, ends and last use."`
	Revoke keyRevokeCmd `cmd:"" help:"End a key, with its tokens and subscriptions."`
}

type keyCreateCmd struct{ request[ops.NewKey] }

func (c *keyCreateCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.CreateKey, c.In, func(key auth.IssuedKey) {
		t.printf("username: %s\npassword: %s\nid:       %s\nroles:    %s\nexpires:  %s", key.Username, key.Password, key.ID, strings.Join(key.Roles, ","), orNever(key.Expires))
		t.warnf("keep the password now: it cannot be shown again")
	})
}

type keyListCmd struct{ remote }

func (c *keyListCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.ListKeys, ops.None{}, func(keys []auth.Key) {
		var rows [][]any
		for _, k := range keys {
			state := "active"
			if k.Expired {
				state = "expired"
			}
			rows = append(rows, []any{k.Name, k.ID, state, strings.Join(k.Roles, ","), k.Creator, k.Created, orNever(k.Expires), orNever(k.LastUsed)})
		}
		t.table("NAME\tID\tSTATE\tROLES\tCREATOR\tCREATED\tEXPIRES\tLAST USED", rows)
	})
}

func orNever(at time.Time) any {
	if at.IsZero() {
		return "never"
	}
	return at
}

type keyRevokeCmd struct{ request[ops.KeyRevocation] }

func (c *keyRevokeCmd) Run(ctx context.Context, t *terminal) error {
	return change(ctx, t, &c.remote, ops.RevokeKey, c.In, "revoked key %s", strings.TrimSpace(c.In.Name+" "+c.In.ID))
}
