package config_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/approval"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Both may do anything to the configs whose name starts with "cart".
var (
	author   = auth.Caller{Credentials: auth.Credentials{Username: "car"}}
	approver = auth.Caller{Credentials: auth.Credentials{Username: "ca"}}
)

func (w *world) protect(exempt ...config.Exemption) {
	w.Helper()
	require.NoError(w, failure(w.nodes[0].store.Protect(w.Context(), config.ProtectionChange{Namespace: "public", Exempt: exempt})))
}

// filed returns the request that a change was stored as.
func (w *world) filed(err error) uint64 {
	w.Helper()
	awaiting, stored := errors.AsType[config.AwaitingError](err)
	require.True(w, stored, "%v", err)
	return awaiting.ID
}

func (w *world) request(k config.Key, content string, o editor.Options) uint64 {
	w.Helper()
	o.Message = "because"
	return w.filed(failure(ops.PutConfig.Do(w.Context(), w.nodes[0].Ops, author, ops.ForConfig(k, editor.Put{Content: content, Options: o}))))
}

func (w *world) approve(as auth.Caller, id uint64) error {
	defer pass(0)
	in := ops.ChangeApproval{ChangeDecision: ops.ChangeDecision{ChangeID: ops.ChangeID{ID: id}}}
	return failure(ops.ApproveChange.Do(w.Context(), w.nodes[len(w.nodes)-1].Ops, as, in))
}

func (w *world) change(id uint64) approval.Shown {
	w.Helper()
	shown, err := ops.ShowChange.Do(w.Context(), w.nodes[0].Ops, approver, ops.ChangeQuery{ChangeID: ops.ChangeID{ID: id}})
	require.NoError(w, err)
	return shown
}

// storedRequests counts the requests whose content is kept.
func (w *world) storedRequests() (n int) {
	require.NoError(w, w.nodes[0].log.View(func(r durable.Reader) error {
		for range r.Scan("config.change-body", "") {
			n++
		}
		return nil
	}))
	return n
}

func TestAChangeTakesEffectOnlyWhenAnotherUserApproves(t *testing.T) {
	simulate(t, 3, config.Limits{}, func(w *world) {
		w.publish(cart, "old")
		w.protect()
		id := w.request(cart, "new", editor.Options{})
		require.Equal(w, id, w.request(cart, "new", editor.Options{}), "the same change again is the same request")
		rival := w.request(cart, "other", editor.Options{})
		require.Equal(w, "old", w.content(cart))
		require.Contains(w, w.change(id).Plan.Items[0].Diff, "+new")

		require.ErrorIs(w, w.approve(author, id), config.ErrOwnChange)
		require.ErrorIs(w, w.approve(operator, id), config.ErrOwnChange, "nobody is not another user")
		own := config.Decision{ID: id, To: config.ChangeApproved, Namespaces: []string{"public"}}
		require.ErrorIs(w, failure(w.nodes[0].store.Decide(durable.By(w.Context(), "CAR", ""), own, config.Command{})), config.ErrOwnChange, "the log refuses too")
		require.NoError(w, w.approve(approver, id))
		require.Equal(w, "new", w.content(cart))
		served := w.nodes[1].store.Lookup(cart).Main
		require.Equal(w, []any{"car", "because", config.Approval{Change: id, By: "ca"}}, []any{served.User, served.Message, served.Approval})

		require.ErrorIs(w, w.approve(approver, id), config.ErrChangeClosed)
		require.ErrorContains(w, w.approve(approver, rival), "is void")
		require.Equal(w, []string{"requested", "requested", "approved", "void"}, w.causes(timeline.ChangeRequest))
		published := w.events[slices.IndexFunc(w.events, func(e timeline.Event) bool { return e.Cause == string(config.Updated) })]
		require.Equal(w, "ca published version 2, change 1 by car: because", published.Actor+" published "+published.Text)
		require.NotContains(w, fmt.Sprint(w.events), "other", "an event has no content")
		require.Zero(w, w.storedRequests())
	})
}

func TestNoRaceGetsPastAProtection(t *testing.T) {
	simulate(t, 2, config.Limits{}, func(w *world) {
		w.publish(cart, "old")
		before := func(prefix string, do func()) {
			w.proposing = func(kind string) error {
				if strings.HasPrefix(kind, prefix) {
					w.proposing = nil
					do()
				}
				return nil
			}
		}
		before("config.write", func() { w.protect(config.Exemption{Key: "robot", Group: "SH*"}) })
		id := w.request(cart, "planned before the protection", editor.Options{})

		robot := config.WithAPIKey(w.Context(), "robot", "ca")
		overtake := func() {
			require.NoError(w, failure(w.nodes[1].store.Write(robot, config.Write{Changes: []config.Change{{Key: cart, Content: []byte(time.Now().String())}}})))
			pass(time.Second)
		}
		before("config.change-decide", overtake)
		require.ErrorIs(w, w.approve(approver, id), config.ErrChangeClosed)

		before("config.change-file", overtake)
		id = w.request(cart, "planned again", editor.Options{})
		require.Equal(w, 3, w.change(id).Plan.Items[0].Version)

		elsewhere := config.Write{Changes: []config.Change{{Key: config.Key{Namespace: "public", Group: "PAY", DataID: "cart"}, Content: []byte("x")}}}
		require.ErrorIs(w, failure(w.nodes[0].store.Write(robot, elsewhere)), config.ErrProtected)
		byRobot := w.filed(failure(ops.PutConfig.Do(robot, w.nodes[0].Ops, author, ops.ForConfig(elsewhere.Changes[0].Key, editor.Put{Content: "x", Options: editor.Options{Message: "m"}}))))
		require.ErrorIs(w, w.approve(approver, byRobot), config.ErrOwnChange, "the approver made the key")
	})
}

func TestContentThatPosesAsAManifestIsShownToItsApprover(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.protect()
		id := w.request(key("cart.yaml"), `{"format": "rollcall-release/1", "url": "elsewhere"}`, editor.Options{})
		require.Contains(w, w.change(id).Plan.Items[0].Diff, "elsewhere")
	})
}

func TestARequestStaysVoidWhenItsBaseComesBack(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.protect()
		id := w.request(cart, "first", editor.Options{})
		require.NoError(w, w.approve(approver, w.request(cart, "second", editor.Options{})))
		removal := ops.ConfigRemoval{ConfigDeletion: ops.ConfigDeletion{ConfigName: ops.NameConfig(cart), Message: "gone"}}
		require.NoError(w, w.approve(approver, w.filed(failure(ops.DeleteConfig.Do(w.Context(), w.nodes[0].Ops, author, removal)))))
		require.Nil(w, w.nodes[0].store.Lookup(cart))
		require.Equal(w, config.ChangeVoid, w.change(id).State)
	})
}

func TestAnApprovedRolloutTakesItsOwnStepsAndNoOthers(t *testing.T) {
	simulate(t, 3, config.Limits{}, func(w *world) {
		w.publish(cart, "old")
		w.stage("unapproved", steps())
		require.ErrorIs(w, failure(w.nodes[0].store.Protect(w.Context(), config.ProtectionChange{Namespace: "public"})), config.ErrRolloutActive)
		w.move(ops.ForConfig(cart, rollout.Move{To: config.Aborted}))
		w.protect()
		ask := func(m rollout.Move) uint64 {
			m.Reason = "because"
			return w.filed(failure(ops.MoveRollout.Do(w.Context(), w.nodes[0].Ops, author, ops.ForConfig(cart, m))))
		}

		id := w.request(cart, "new", staged(steps()))
		apps := w.fleet(40, habits{reports: true}, cart) // They come while the request waits.
		require.NoError(w, w.approve(approver, id))
		require.Len(w, holding(apps, cart, "new"), 2)
		w.move(ops.ForConfig(cart, rollout.Move{To: config.Paused}))
		w.move(ops.ForConfig(cart, rollout.Move{To: config.Running}))
		shortcut := ask(rollout.Move{To: config.Promoted})
		pass(3 * step)
		require.Equal(w, "new", w.content(cart))
		require.Equal(w, config.ChangeVoid, w.change(shortcut).State)

		require.NoError(w, w.approve(approver, w.request(cart, "newer", staged(config.Plan{Rule: config.Rule{Percent: 5}}))))
		wider := ask(rollout.Move{To: config.Running, Audience: &rollout.Audience{Percent: new(50)}})
		require.Len(w, holding(apps, cart, "newer"), 2)
		require.NoError(w, w.approve(approver, wider))
		require.Len(w, holding(apps, cart, "newer"), 20)
		require.NoError(w, w.approve(approver, ask(rollout.Move{To: config.Promoted})))
		require.Equal(w, "newer", w.content(cart))

		require.NoError(w, w.approve(approver, w.request(cart, "bad", staged(config.Plan{Rule: config.Rule{Percent: 5}}))))
		w.move(ops.ForConfig(cart, rollout.Move{To: config.Aborted}))
		require.Empty(w, holding(apps, cart, "bad"))
	})
}

func TestRequestsAreBoundedAndExpire(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.protect()
		for i := range 100 {
			w.request(key(fmt.Sprint("cart", i)), "x", editor.Options{})
		}
		_, err := ops.PutConfig.Do(w.Context(), w.nodes[0].Ops, author, ops.ForConfig(cart, editor.Put{Content: "x", Options: editor.Options{Message: "m"}}))
		require.Equal(w, fault.TooLarge, fault.KindOf(err), err)

		w.leader.Store(-1) // A week of a leader's upkeep would take the test seconds.
		pass(config.ChangeLifetime + time.Second)
		require.ErrorContains(w, w.approve(approver, 1), "expired")
		w.leader.Store(0)
		pass(time.Minute)
		require.Zero(w, w.storedRequests())

		for range 1001 {
			in := ops.ChangeDecision{ChangeID: ops.ChangeID{ID: w.request(cart, "x", editor.Options{})}}
			require.NoError(w, failure(ops.RejectChange.Do(w.Context(), w.nodes[0].Ops, author, in)))
		}
		all, err := w.nodes[0].store.ChangeRequests()
		require.NoError(w, err)
		require.Len(w, all, 1000)
		require.Equal(w, config.ChangeWithdrawn, all[0].State)
	})
}

func TestAPurgeNeedsApprovalAndEndsTheRequestsWithItsContent(t *testing.T) {
	simulate(t, 2, config.Limits{}, func(w *world) {
		w.publish(cart, "leaked")
		w.publish(cart, "fresh")
		w.protect()
		sameName, sameContent := w.request(cart, "leaked too", editor.Options{}), w.request(key("cart-copy"), "leaked", editor.Options{})
		unrelated := w.request(key("cart-other"), "harmless", editor.Options{})

		_, err := w.nodes[0].store.Purge(durable.By(w.Context(), "car", ""), config.Purge{Key: cart, Version: 1, Message: "it leaked"})
		id := w.filed(err)
		require.Equal(w, []int{2, 1}, w.numbers(cart))
		require.Equal(w, 1, w.change(id).Plan.Items[0].Version)
		require.NoError(w, w.approve(approver, id))
		require.Equal(w, []int{2}, w.numbers(cart))
		require.Equal(w, []config.ChangeState{config.ChangeVoid, config.ChangeVoid, config.ChangePending},
			[]config.ChangeState{w.change(sameName).State, w.change(sameContent).State, w.change(unrelated).State})
		require.Equal(w, 1, w.storedRequests())
	})
}

func TestWeakeningAProtectionNeedsAReasonAndIsLoud(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		dubbo := []config.Exemption{{Key: "dubbo", Group: "mapping"}}
		change := func(c config.ProtectionChange) error {
			c.Namespace = "public"
			return failure(w.nodes[0].store.Protect(w.Context(), c))
		}
		w.protect(dubbo...)
		require.NoError(w, change(config.ProtectionChange{Exempt: dubbo}), "nothing is weaker")
		require.NoError(w, change(config.ProtectionChange{Unexempt: dubbo}))
		require.Empty(w, w.causes(timeline.GlassBroken))
		id := w.request(cart, "new", editor.Options{})
		for _, weaker := range []config.ProtectionChange{{Exempt: dubbo}, {Lift: true}} {
			weaker.Reason = " "
			require.ErrorContains(w, change(weaker), "give a reason")
			weaker.Reason = "an incident"
			require.NoError(w, change(weaker))
		}
		require.Equal(w, []string{"weakened", "lifted"}, w.causes(timeline.GlassBroken))
		require.Equal(w, config.ChangeVoid, w.change(id).State)
		w.publish(cart, "free again")
	})
}

func TestAPersonWithTwoLoginsIsNoSecondUser(t *testing.T) {
	for _, pair := range [][2]string{
		{"oidc.ann", "LDAP_ann"}, {"ann", "oidc.Ann"}, {"oidc.ann@example.com", "LDAP_ann"}, {"ann", "ANN"},
	} {
		for i, user := range pair {
			for _, c := range []config.ChangeRequest{{By: config.Author{User: pair[1-i]}}, {By: config.Author{User: "key.ci"}, KeyMaker: pair[1-i]}} {
				require.ErrorIs(t, c.MayApprove(user), config.ErrOwnChange, pair)
				require.False(t, c.Of(user), "a namesake may neither see nor withdraw it: %s", pair)
			}
		}
	}
	for requester, user := range map[string]string{"oidc.ann": "oidc.anna", "oidc.ann@example.com": "oidc.ann@example.org", "jwt.ann": "ann"} {
		require.NoError(t, config.ChangeRequest{By: config.Author{User: requester}}.MayApprove(user))
	}
}

func TestTheSameTextOfAnEncryptedConfigIsTheSameRequest(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.protect()
		k, by := key("cipher-aes-db"), func(name string) auth.Caller { return auth.Caller{Credentials: auth.Credentials{Username: name}} }
		request := func(text string) uint64 {
			return w.filed(failure(ops.PutConfig.Do(w.Context(), w.nodes[0].Ops, by("cipher"), ops.ForConfig(k, editor.Put{Content: text, Options: editor.Options{Message: "m"}}))))
		}
		id := request("hush")
		require.Equal(w, id, request("hush"))
		require.NotEqual(w, id, request("other"))
		require.NoError(w, w.approve(by("ci"), id))
		require.Equal(w, "hush", w.content(k))
	})
}
