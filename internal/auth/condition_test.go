package auth

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// interceptedLog lets a test act just before each proposal.
type interceptedLog struct {
	durable.Log
	before func(kind string) error
}

func (l interceptedLog) Propose(ctx context.Context, kind string, payload []byte) ([]byte, error) {
	if err := l.before(kind); err != nil {
		return nil, err
	}
	return l.Log.Propose(ctx, kind, payload)
}

func TestAMemberWhoJoinsAtTheLastMomentStopsARolesRemoval(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, n *nodes, _, b *Service) {
		require.NoError(t, b.CreateUser(t.Context(), "late", "late-secret"))
		a := n.restart(t, 0, func(o *Options) {
			o.Log = interceptedLog{o.Log, func(string) error { return b.Bind(t.Context(), "carters", "late") }}
		})
		shown, err := a.DeleteRole(t.Context(), "carters", plan.Review{DryRun: true})
		require.NoError(t, err)
		_, err = a.DeleteRole(t.Context(), "carters", plan.Review{Plan: shown.ID})
		require.ErrorIs(t, err, plan.ErrStale)
		require.Equal(t, []string{"cart", "late"}, a.Roles()[0].Users)
	})
}

func TestConditionsHoldWhileAMemberLacksTheirKind(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, n *nodes, _, _ *Service) {
		a := n.restart(t, 0, func(o *Options) {
			o.Log = interceptedLog{o.Log, func(kind string) error {
				if strings.HasSuffix(kind, "-guarded") {
					return durable.ErrNotUpgraded
				}
				return nil
			}}
		})
		right := Permission{Resource: "shop:PAY:*", Action: Read}
		require.Equal(t, fault.Exists, fault.KindOf(a.Grant(t.Context(), "carters", right, Condition{Role: "carters", Version: Absent})))
		require.NoError(t, a.Grant(t.Context(), "carters", right, Condition{Role: "carters", Version: Present}))
		require.Len(t, a.Roles()[0].Permissions, 2)
	})
}

func TestOnlyASlipIsTakenForAMisspeltRole(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, _ *Service) {
		require.NoError(t, a.Grant(t.Context(), "team-a", cartRight))
		for _, name := range []string{"carter", "cartres", "Carters", "role_admin", "taem-a"} {
			require.ErrorContains(t, a.CheckSpelling(t.Context(), name), "did you mean", name)
		}
		for _, name := range []string{"carters", "payers", "team-b", "team-rw", "carters2", AdminRole} {
			require.NoError(t, a.CheckSpelling(t.Context(), name), name)
		}
	})
}

func TestTheReportOutlivesARestartAndSaysSinceWhen(t *testing.T) {
	withCartTeam(t, Options{Mode: Observe}, func(t *testing.T, n *nodes, a, _ *Service) {
		require.NoError(t, identify(t, a, from("127.0.0.5", "", "")).Require(Read, cartConfig))
		before := a.Report(t.Context(), time.Time{})
		n.run(t, time.Minute)
		after := n.restart(t, 0, func(*Options) {}).Report(t.Context(), time.Time{})
		require.Len(t, after.Observations, 1)
		require.Equal(t, before.Observations[0].Violation, after.Observations[0].Violation)
		require.True(t, after.Since.Equal(before.Since) && !after.Since.IsZero())

		require.NoError(t, os.WriteFile(filepath.Join(a.options.DataDir, reportFile), []byte(`{"since":`), 0o600))
		require.True(t, n.restart(t, 0, func(*Options) {}).Report(t.Context(), time.Time{}).Since.Equal(time.Now()), "what was lost is not vouched for")
		n.network.SetLink("a", "b", false)
		require.Zero(t, n.all[0].Report(t.Context(), time.Time{}).Since)
	})
}
