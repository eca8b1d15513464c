package node_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// An estate is a node whose namespaces and roles are changed at random.
type estate struct {
	*nodetest.Node
	t      *testing.T
	random *rand.Rand
}

// A holding is what an item of a plan names.
type holding struct {
	kind                         plan.Kind
	namespace, group, name, gray string
}

func ask[In, Out any](e estate, op ops.Operation[In, Out], in In) Out {
	e.t.Helper()
	out, err := op.Do(e.t.Context(), e.Ops(), auth.Caller{}, in)
	require.NoError(e.t, err)
	return out
}

// attempt is ask for a random change, which the state may rule out.
func attempt[In, Out any](e estate, op ops.Operation[In, Out], in In) {
	if _, err := op.Do(e.t.Context(), e.Ops(), auth.Caller{}, in); err != nil {
		require.Contains(e.t, []fault.Kind{fault.Exists, fault.NotFound, fault.Conflict}, fault.KindOf(err), err)
	}
}

func (e estate) pick(choices ...string) string { return choices[e.random.IntN(len(choices))] }

func (e estate) namespace() string { return e.pick("dev", "dev2", "prod") }

func (e estate) role() string { return e.pick("readers", "writers", "auditors") }

func (e estate) disturb() {
	key := config.Key{Namespace: e.namespace(), Group: e.pick("A", "B"), DataID: e.pick("x", "y")}
	content := fmt.Sprint(e.random.Uint64())
	switch e.random.IntN(8) {
	case 0:
		attempt(e, ops.CreateNamespace, ops.Body(config.Namespace{ID: key.Namespace, Name: key.Namespace}))
	case 1:
		attempt(e, ops.PublishConfig, ops.Publication{Key: key, Content: content})
	case 2:
		attempt(e, ops.PublishConfig, ops.Publication{Key: key, Content: content, Tag: e.pick("blue", "green")})
	case 3:
		stage := editor.Options{Stage: &rollout.Stage{Audience: rollout.Audience{Percent: new(10)}}}
		attempt(e, ops.PutConfig, ops.ForConfig(key, editor.Put{Content: content, Options: stage}))
	case 4:
		attempt(e, ops.CreateService, ops.ServiceSettings{ServiceKey: catalog.ServiceKey{Namespace: key.Namespace, Group: key.Group, Name: key.DataID}})
	case 5:
		attempt(e, ops.GiveRole, ops.RoleMember{Role: e.role(), User: e.pick("ann", "bob")})
	default:
		attempt(e, ops.Grant, ops.RolePermission{Role: e.role(), Resource: e.pick(key.Namespace, key.Namespace, "dev*") + ":" + key.Group + ":*", Action: auth.Read})
	}
}

// state reads everything back, with the versions of configs.
func (e estate) state() map[holding]int {
	state := map[holding]int{}
	for _, ns := range ask(e, ops.ListNamespaces, ops.None{}) {
		state[holding{kind: plan.Namespace, name: ns.ID}] = map[bool]int{false: 1}[ns.Implicit]
	}
	for _, c := range ask(e, ops.BrowseConfigs, config.Browsing{Window: browse.Window{Limit: 1000}}).Items {
		if c.Main != nil {
			state[holding{plan.Config, c.Namespace, c.Group, c.DataID, ""}] = c.Main.Number
		}
		for _, gray := range c.Grays {
			state[holding{plan.Config, c.Namespace, c.Group, c.DataID, gray.Version.Gray}] = gray.Version.Number
		}
	}
	for _, s := range ask(e, ops.ListRegistrations, ops.None{}) {
		state[holding{plan.Service, s.Key.Namespace, s.Key.Group, s.Key.Name, ""}] = 1
	}
	for _, role := range ask(e, ops.ListRoles, ops.None{}) {
		state[holding{kind: plan.Role, name: role.Name}] = 1
		for _, user := range role.Users {
			state[holding{kind: plan.Member, group: role.Name, name: user}] = 1
		}
		for _, p := range role.Permissions {
			state[holding{kind: plan.Permission, group: role.Name, name: p.Resource + " " + string(p.Action)}] = 1
		}
	}
	maps.DeleteFunc(state, func(_ holding, version int) bool { return version == 0 })
	return state
}

func (e estate) removal() func(plan.Review) (ops.Planned, error) {
	role, id, contents := e.role(), e.namespace(), config.Contents(e.pick("", "keep", "delete", "delete"))
	if e.random.IntN(3) == 0 {
		return func(r plan.Review) (ops.Planned, error) {
			return ops.DeleteRole.Do(e.t.Context(), e.Ops(), auth.Caller{}, ops.RoleRemoval{Role: role, Review: r})
		}
	}
	return func(r plan.Review) (ops.Planned, error) {
		return ops.DeleteNamespace.Do(e.t.Context(), e.Ops(), auth.Caller{}, ops.NamespaceDeletion{ID: id, Contents: contents, Review: r})
	}
}

func TestARemovalChangesExactlyWhatItsPlanShowed(t *testing.T) {
	t.Parallel()
	e := estate{nodetest.Start(t), t, rand.New(rand.NewPCG(17, 2))}
	for _, user := range []string{"ann", "bob"} {
		ask(e, ops.CreateUser, ops.Body(ops.NewUser{Name: user, Password: "their-secret"}))
	}
	deleted, stale := map[plan.Kind]int{}, 0
	for range 80 {
		for range 5 {
			e.disturb()
		}
		remove, before := e.removal(), e.state()
		shown, err := remove(plan.Review{DryRun: true})
		require.Equal(t, before, e.state(), "a dry run changes nothing")
		if err != nil {
			require.Contains(t, []fault.Kind{fault.NotFound, fault.Conflict}, fault.KindOf(err), err)
			continue
		}
		e.disturb()
		want := e.state()
		if _, err := remove(plan.Review{Plan: shown.Plan.ID}); err != nil {
			require.ErrorIs(t, err, plan.ErrStale)
			require.NotEqual(t, before, want, "only a change makes a plan stale")
			require.Equal(t, want, e.state())
			stale++
			continue
		}
		for _, item := range shown.Plan.Items {
			named := holding{item.Kind, item.Namespace, item.Group, item.Name, item.Gray}
			if item.Kind != plan.Namespace { // One that was never created has no record.
				require.Equal(t, max(1, item.Version), want[named], named)
			}
			if item.Action == plan.Delete {
				delete(want, named)
				deleted[item.Kind]++
			}
		}
		require.Equal(t, want, e.state())
	}
	require.Len(t, deleted, 6, "every kind of thing was deleted: %v", deleted)
	require.NotZero(t, stale)
}
