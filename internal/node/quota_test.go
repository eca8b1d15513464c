package node_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/quota"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func setQuota(t *testing.T, n *nodetest.Node, limits quota.Amounts) {
	write(t, func() error {
		return nodetest.Change(t, n, ops.SetQuota, admin, ops.QuotaChange{Namespace: "public", Replace: true, Body: limits})
	})
}

func used(t *testing.T, n *nodetest.Node) quota.Amounts {
	report, err := ops.ListQuotas.Do(t.Context(), n.Ops(), admin, ops.None{})
	require.NoError(t, err)
	return report.Of("public").Used
}

func TestEveryDoorSaysThatTheQuotaIsUsedUp(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("on"))
	v := logIn(t, n, admin)
	conn := v.dial(nacostest.Options{Group: "OTHER"})
	require.NoError(t, conn.Publish(t.Context(), "first", "1"))
	require.NoError(t, conn.Register(t.Context(), "first", wire.NewInstance(paymentIP, 1)))
	setQuota(t, n, quota.Amounts{Configs: 1, Services: 1})
	before := used(t, n)

	require.ErrorContains(t, conn.Publish(t.Context(), "second", "2"), `namespace "public" has a quota of 1 config and`)
	require.ErrorContains(t, conn.Register(t.Context(), "second", wire.NewInstance(paymentIP, 1)), "quota of 1 service")
	const payment, service = "dataId=payment&group=PAY&groupName=PAY", "serviceName=payment&ip=" + paymentIP + "&port=1"
	for line, body := range map[string]string{
		"POST /nacos/v1/cs/configs?content=x&" + payment:                   "",
		"POST /nacos/v1/cs/configs?content=x&tag=gray&" + payment:          "",
		"POST /nacos/v2/cs/config?content=x&" + payment:                    "",
		"POST /nacos/v3/admin/cs/config?content=x&" + payment:              "",
		"PUT /api/v1/config?dataId=payment":                                `{"content":"x"}`,
		"PUT /api/v1/config?dataId=planned":                                `{"content":"x","dryRun":true}`,
		"POST /api/v1/configs/import?namespace=public":                     paymentArchive(t),
		"POST /api/v1/configs/import?namespace=public&dryRun=true":         paymentArchive(t),
		"POST /api/v1/migration/configs":                                   `{"key":{"namespace":"public","group":"G","dataId":"a"},"after":0,"steps":[{"content":"eA=="}]}`,
		"POST /nacos/v1/ns/instance?" + service:                            "",
		"POST /nacos/v2/ns/instance?ephemeral=false&" + service:            "",
		"POST /nacos/v1/ns/service?protectThreshold=0&serviceName=payment": "",
	} {
		status, answer := v.ask(line, body, "Content-Type", "application/json")
		assert.Contains(t, []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge}, status, line)
		assert.Contains(t, answer, "has a quota of 1", line)
	}
	require.Equal(t, before, used(t, n))
	_, metrics := v.ask("GET /metrics", "")
	require.Contains(t, metrics, `rollcall_quota_used_ratio{resource="configs"} 1`+"\n")
	require.Contains(t, metrics, `rollcall_quota_refusals_total{resource="services"} 4`+"\n")
}

func TestHistoryCountsAndTheWayDownStaysOpen(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 3, withAuth("on"))
	ctx, long := t.Context(), strings.Repeat("x", 1000-quota.VersionBytes)
	publish := func(p ops.Publication) error {
		p.Key = config.Key{Namespace: "public", Group: "G", DataID: "cart"}
		_, err := ops.PublishConfig.Do(ctx, nodes[1].Ops(), admin, p)
		return err
	}
	write(t, func() error { return publish(ops.Publication{Content: long}) })
	write(t, func() error { return publish(ops.Publication{Content: long}) })
	write(t, func() error { return publish(ops.Publication{Content: long, BetaIPs: []string{"127.0.0.9"}}) })
	history, err := ops.ConfigHistory.Do(ctx, nodes[1].Ops(), admin, ops.NameConfig(config.Key{Namespace: "public", Group: "G", DataID: "cart"}))
	require.NoError(t, err)
	held := quota.Amounts{Configs: 1, Bytes: 1000 * int64(len(history))} // An election may have repeated a write.
	require.Equal(t, held, used(t, nodes[1]))

	setQuota(t, nodes[1], quota.Amounts{Bytes: 1500})
	nodes[1].Restart()
	require.Equal(t, held, used(t, nodes[1]))
	conn := logIn(t, nodes[1], admin).dial(nacostest.Options{Group: "G"})
	got, err := conn.Get(ctx, "cart")
	require.NoError(t, err)
	require.Equal(t, long, got.Content)
	require.ErrorIs(t, publish(ops.Publication{Content: long}), quota.ErrExceeded)
	write(t, func() error {
		long = long[1:] // Shorter also than a try that was applied without an answer.
		return publish(ops.Publication{Content: long})
	})
	write(t, func() error { return conn.Remove(ctx, "cart") })
	write(t, func() error {
		_, err := ops.PurgeConfigs.Do(ctx, nodes[1].Ops(), admin, ops.ConfigPurge{Scope: ops.Scope{Namespace: "public", Group: "G"}, DataID: "cart"})
		return err
	})
	held = used(t, nodes[1])
	require.Less(t, held.Bytes, int64(3000))
	require.Eventually(t, func() bool { return used(t, nodes[0]) == held }, time.Minute, 10*time.Millisecond)
	nodes[1].Restart()
	require.Equal(t, held, used(t, nodes[1]), "a recount agrees")
}

func TestWritesSideBySideFillAQuotaExactly(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("on"))
	setQuota(t, n, quota.Amounts{Configs: 20})
	var wg sync.WaitGroup
	var written atomic.Int32
	for i := range 60 {
		wg.Go(func() {
			_, err := ops.PublishConfig.Do(t.Context(), n.Ops(), admin, ops.Publication{Key: config.Key{Namespace: "public", Group: "G", DataID: fmt.Sprint(i)}, Content: "x"})
			if err == nil {
				written.Add(1)
			} else {
				assert.ErrorIs(t, err, quota.ErrExceeded)
			}
		})
	}
	wg.Wait()
	require.EqualValues(t, 20, written.Load())
	require.EqualValues(t, 20, used(t, n).Configs)
}

func TestAnApprovedChangeNeedsRoomWhenItIsApplied(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("on"))
	ctx := t.Context()
	_, err := ops.ProtectNamespace.Do(ctx, n.Ops(), admin, ops.NamespaceProtection{ID: "public"})
	require.NoError(t, err)
	put := editor.Put{Content: "x", Options: editor.Options{Message: "a reason"}}
	_, err = ops.PutConfig.Do(ctx, n.Ops(), admin, ops.ForConfig(config.Key{Namespace: "public", Group: "G", DataID: "cart"}, put))
	awaiting, filed := errors.AsType[config.AwaitingError](err)
	require.True(t, filed, err)
	approval := ops.ChangeApproval{ChangeDecision: ops.ChangeDecision{ChangeID: ops.ChangeID{ID: awaiting.ID}}, BreakGlass: "an incident"}

	setQuota(t, n, quota.Amounts{Bytes: 1})
	_, err = ops.ApproveChange.Do(ctx, n.Ops(), admin, approval)
	require.ErrorIs(t, err, quota.ErrExceeded)
	setQuota(t, n, quota.Amounts{})
	_, err = ops.ApproveChange.Do(ctx, n.Ops(), admin, approval)
	require.NoError(t, err)
}

func TestAReleaseThatOnlyShrinksPassesAFullQuota(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("on"))
	release := func(files ...editor.File) error {
		name := ops.NameConfig(config.Key{Namespace: "public", Group: "G", DataID: "manifest.json"})
		_, err := ops.PutRelease.Do(t.Context(), n.Ops(), admin, ops.ReleaseRequest{ConfigName: name, Body: editor.Release{Files: files}})
		return err
	}
	same := editor.File{DataID: "same.yaml", Content: "a: 1"}
	require.NoError(t, release(same, editor.File{DataID: "other.yaml", Content: "a: 100"}))
	setQuota(t, n, quota.Amounts{Configs: 1, Bytes: 1})
	require.NoError(t, release(same, editor.File{DataID: "other.yaml", Content: "a: 10"}))
	require.NoError(t, release(same, editor.File{DataID: "other.yaml", Content: "a: 10"}), "a pipeline runs again")
	require.ErrorIs(t, release(same, editor.File{DataID: "new.yaml", Content: "a: 100"}), quota.ErrExceeded)
}

func TestAnOperatorCanMendAConfigAtAFullQuota(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("on"))
	v, ctx := logIn(t, n, admin), t.Context()
	conn := v.dial(nacostest.Options{Group: "G"})
	put := func(dataID, content string) error {
		_, err := ops.PutConfig.Do(ctx, n.Ops(), admin, ops.ForConfig(config.Key{Namespace: "public", Group: "G", DataID: dataID}, editor.Put{Content: content}))
		return err
	}
	require.NoError(t, put("cart", "good"))
	setQuota(t, n, quota.Amounts{Bytes: used(t, n).Bytes})

	require.ErrorContains(t, conn.Publish(ctx, "cart", "from an application"), "has a quota of")
	require.ErrorIs(t, put("new", "x"), quota.ErrExceeded)
	require.NoError(t, put("cart", "a longer fix"))
	require.NoError(t, conn.Remove(ctx, "cart"))
	require.NoError(t, put("cart", "good"), "a deletion can be undone")
	status, answer := v.ask("POST /api/v1/migration/configs",
		`{"key":{"namespace":"public","group":"G","dataId":"cart"},"after":4,"steps":[{"content":"ZnJvbSB0aGUgYnJpZGdl"}]}`, "Content-Type", "application/json")
	require.Less(t, status, http.StatusMultipleChoices, answer)

	var err error
	for i := 0; err == nil && i < 10; i++ {
		err = put("cart", strings.Repeat("x", 7<<20+i))
	}
	require.ErrorIs(t, err, quota.ErrExceeded, "the reserve has an end")
}
