package node_test

import (
	"archive/zip"
	"crypto/md5"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/grpcapi"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// pushes records all that a connection is sent.
type pushes struct {
	mu   sync.Mutex
	text strings.Builder
}

func (p *pushes) record(payload *wire.Payload) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text.Write(payload.Body)
	return true
}

func (p *pushes) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.text.String()
}

func (p *pushes) await(t *testing.T, text string) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Contains(p.String(), text) }, time.Minute, 5*time.Millisecond, text)
}

// unzipped lists the files of an archive, and returns any other answer as it is.
func unzipped(answer string) string {
	archive, err := zip.NewReader(strings.NewReader(answer), int64(len(answer)))
	if err != nil {
		return answer
	}
	return fmt.Sprint(nacos.Each(archive.File, func(f *zip.File) string { return f.Name }))
}

func TestTheCartTeamSeesNothingOfPayments(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("on"))
	payments, root := addPayments(t, n), logIn(t, n, admin)
	cart, sent := addUser(t, n, "cart", "public:CART:*", auth.ReadWrite), new(pushes)
	conn := cart.dial(nacostest.Options{Group: "CART", OnPush: sent.record})
	require.NoError(t, conn.Publish(t.Context(), "cart.yaml", "items: 1"))
	require.NoError(t, conn.Register(t.Context(), "cart", wire.NewInstance("127.0.0.9", 8080)))

	// Lists: the cart team sees its own, where the administrator sees both.
	for _, line := range []string{
		"/nacos/v1/cs/configs?search=blur&dataId=&group=&pageNo=1&pageSize=99",
		"/nacos/v3/admin/cs/config/list?search=blur&pageNo=1&pageSize=99",
		"/nacos/v1/cs/history/configs?tenant=",
		"/nacos/v1/cs/configs?export=true", "/nacos/v3/admin/cs/config/export",
		"/nacos/v1/ns/catalog/services?pageNo=1&pageSize=99&withInstances=true",
		"/api/v1/configs", "/api/v1/configs/export", "/api/v1/timeline", "/api/v1/timeline/stream",
	} {
		require.Eventually(t, func() bool {
			_, all := root.ask("GET "+line, "")
			_, own := cart.ask("GET "+line, "")
			return strings.Contains(unzipped(all), "payment") && strings.Contains(unzipped(own), "cart")
		}, time.Minute, 10*time.Millisecond, line)
		_, answer := cart.ask("GET "+line, "")
		assert.NotRegexp(t, "payment|PAY|hush", unzipped(answer), line)
	}

	// Every route, present and future: get, history, status and the rest.
	// A refusal may repeat the name that was asked for.
	secrets := fmt.Sprintf("hush|%x", md5.Sum([]byte(paymentContent)))
	for _, p := range allProbes(t, n) {
		status, answer := p.send(cart)
		assert.NotRegexp(t, secrets, answer, p.route)
		if status == http.StatusOK {
			assert.NotRegexp(t, "payment|"+paymentIP, unzipped(answer), p.route)
		}
	}
	for _, route := range grpcapi.Routes() {
		code, answer := errorCode(t, conn, route.Type)
		assert.NotRegexp(t, secrets, answer, route.Type)
		if code == 0 {
			assert.NotContains(t, answer, "payment", route.Type)
		}
	}

	// The walk left fuzzy watches on every name in the namespace.
	require.NoError(t, payments.Publish(t.Context(), "payment-2", "new"))
	require.NoError(t, payments.Register(t.Context(), "payment-2", wire.NewInstance(paymentIP, 8081)))
	require.NoError(t, conn.Publish(t.Context(), "basket", "new"))
	require.NoError(t, conn.Register(t.Context(), "basket", wire.NewInstance("127.0.0.9", 8081)))
	sent.await(t, "basket+CART")
	sent.await(t, "CART@@basket")

	// Each entry of a listen is judged by itself.
	require.NoError(t, conn.Publish(t.Context(), "cart.yaml", "items: 1")) // The walk deleted it.
	var listened wire.ConfigChangeBatchListenResponse
	require.NoError(t, conn.Call(t.Context(), wire.TypeConfigBatchListen, wire.ConfigBatchListenRequest{
		Contexts: []wire.ConfigListenContext{{Config: conn.Config("cart.yaml")}, {Config: payments.Config("payment")}},
	}, &listened))
	require.Equal(t, []wire.Config{conn.Config("cart.yaml")}, listened.ChangedConfigs)
	require.NoError(t, payments.Publish(t.Context(), "payment", "changed"))
	require.NoError(t, conn.Publish(t.Context(), "cart.yaml", "items: 2"))
	sent.await(t, `"dataId":"cart.yaml"`)
	require.NotContains(t, sent.String(), "payment")
}

func TestRevocationOnOneNodeStopsPushesOnAnother(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 3, withAuth("on"))
	ctx, payments := t.Context(), addPayments(t, nodes[0])
	revocations := map[string]func() error{
		"kept": func() error { return nil },
		"revoked": func() error {
			return nodetest.Change(t, nodes[0], ops.Revoke, admin, ops.RolePermission{Role: "revoked", Resource: "*", Action: auth.Read})
		},
		"deleted": func() error {
			return nodetest.Change(t, nodes[0], ops.DeleteUser, admin, ops.UserRemoval{UserName: ops.UserName{User: "deleted"}})
		},
		"forgetful": func() error {
			return nodetest.Change(t, nodes[0], ops.SetPassword, admin, ops.PasswordChange{User: "forgetful", Body: ops.NewPassword{Password: "another-hush"}})
		},
	}
	sent := map[string]*pushes{}
	for name, revoke := range revocations {
		v := addUser(t, nodes[0], name, "*", auth.Read)
		v.node, sent[name] = nodes[1], new(pushes)
		conn := v.dial(nacostest.Options{Group: "PAY", OnPush: sent[name].record})
		_, err := conn.Subscribe(ctx, "payment")
		require.NoError(t, err, "a token works at once on every node")
		_, err = conn.Listen(ctx, "late", "")
		require.NoError(t, err)
		write(t, revoke)
		require.Eventually(t, func() bool {
			_, err := conn.Query(ctx, "payment")
			return name == "kept" || wire.ErrorCode(err) == wire.CodeForbidden
		}, time.Minute, 5*time.Millisecond)
	}
	write(t, func() error { return payments.Publish(ctx, "late", "x") })
	sent["kept"].await(t, `"late"`)
	for _, ip := range []string{"127.55.0.1", "127.55.0.2"} { // The second shows that the first round is over.
		require.NoError(t, payments.Register(ctx, "payment", wire.NewInstance(ip, 8080)))
		sent["kept"].await(t, ip)
	}
	delete(sent, "kept")
	for name, got := range sent {
		require.NotRegexp(t, `"late"|127\.55\.`, got.String(), name)
	}
}

func TestObserveModeBreaksNothingAndReportsEverything(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("observe"))
	addPayments(t, n)
	legacy := visitor{t: t, node: n}.dial(nacostest.Options{Group: "PAY", Labels: map[string]string{"AppName": "legacy"}})
	for _, route := range grpcapi.Routes() {
		code, answer := errorCode(t, legacy, route.Type)
		require.NotEqual(t, wire.CodeForbidden, code, "%s: %s", route.Type, answer)
	}
	status, _ := visitor{t: t, node: n}.ask("POST /nacos/v1/ns/instance?serviceName=old&ip=127.0.0.9&port=1&app=ancient", "")
	require.Equal(t, http.StatusOK, status)

	report, err := ops.ReportAccess.Do(t.Context(), n.Ops(), admin, ops.ReportQuery{})
	require.NoError(t, err)
	require.Subset(t, nacos.Each(report.Observations, func(o auth.Observation) string {
		return fmt.Sprint(o.App, " ", o.Action, " ", o.Pattern())
	}), []string{"legacy r public:PAY:config/payment", "legacy w public:PAY:naming/payment", "ancient w public:DEFAULT_GROUP:naming/old"})
}

func TestAUserChangesOnlyTheirOwnPassword(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("observe"))
	addUser(t, n, "pay", "*", auth.Read)
	cart := auth.Caller{
		Client:      auth.Client{Remote: netip.MustParseAddrPort("127.0.0.5:1"), IP: "127.9.9.9"},
		Credentials: auth.Credentials{Token: addUser(t, n, "cart", "*", auth.ReadWrite).token},
	}
	change := func(caller auth.Caller, user string) fault.Kind {
		return fault.KindOf(nodetest.Change(t, n, ops.SetPassword, caller, ops.PasswordChange{User: user, Body: ops.NewPassword{Password: "another-hush"}}))
	}
	for _, user := range []string{"pay", auth.FirstAdmin, ""} {
		require.Equal(t, fault.Forbidden, change(cart, user), user)
		require.Equal(t, fault.Unauthenticated, change(auth.Caller{}, user), user)
	}
	logIn(t, n, auth.Caller{Credentials: auth.Credentials{Username: "pay", Password: "pay-hush"}})
	require.Empty(t, change(cart, "cart"))

	page, err := ops.ReadTimeline.Do(t.Context(), n.Ops(), admin, ops.TimelineQuery{Kinds: []timeline.Kind{timeline.AccessChanged}, Limit: 1})
	require.NoError(t, err)
	record := page.Events[0]
	require.Equal(t, []string{"password-changed", `user "cart"`, "cart"}, []string{record.Cause, record.Text, record.Actor})
	require.Equal(t, "127.0.0.5", record.Client, "the record names the socket's address, not the declared one")
}
