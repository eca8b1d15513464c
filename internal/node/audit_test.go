package node_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/audit"
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
)

// audited returns the records that match, oldest first.
func audited(t require.TestingT, root visitor, filter ops.AuditFilter) []audit.Record {
	caller := auth.Caller{Credentials: auth.Credentials{Token: root.token}}
	page, err := ops.SearchAudit.Do(root.t.Context(), root.node.Ops(), caller, ops.AuditQuery{AuditFilter: filter, Limit: 10_000})
	require.NoError(t, err)
	slices.Reverse(page.Records)
	return page.Records
}

func briefly(records []audit.Record) (lines []string) {
	for _, r := range records {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(r.User, " ", r.Kind, " ", r.Cause, " ", r.DataID)), " "))
	}
	return lines
}

func behindProxy(s *node.Settings) {
	s.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
}

// Each request comes from an address of its own, so that it is not taken for a repeat.
func TestWhateverShowsContentIsAuditedAsARead(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("on"), behindProxy)
	addPayments(t, n)
	root, reader := logIn(t, n, admin), addUser(t, n, "reader", "*:*:*", "rw")
	payment := "group=PAY&dataId=payment"
	probes := []probe{
		{line: "GET /nacos/v1/cs/configs?show=all&" + payment},
		{line: "GET /nacos/v1/cs/configs?search=blur&pageNo=1&pageSize=9&dataId=&group="},
		{line: "GET /api/v1/config?version=1&" + payment},
		{line: "GET /api/v1/config/diff?showSecrets=true&" + payment},
		{line: "GET /api/v1/config/release?group=PAY&dataId=manifest.json"},
		{line: "PUT /api/v1/config?" + payment, body: `{"content":"x","dryRun":true,"showSecrets":true}`},
		{line: "POST /api/v1/config/restore?" + payment, body: `{"version":1,"dryRun":true,"showSecrets":true}`},
		{line: "DELETE /api/v1/config?dryRun=true&showSecrets=true&" + payment},
		{line: "POST /api/v1/configs/copy?fromNamespace=public&namespace=other&dryRun=true&showSecrets=true"},
		{line: "POST /api/v1/configs/import?policy=overwrite&dryRun=true&showSecrets=true", body: paymentArchive(t)},
		{line: "GET /nacos/config?" + payment},
		{line: "GET /nacos/config/download?version=1&" + payment},
		{line: "GET /nacos/config/version?version=1&" + payment},
		{line: "GET /nacos/config/edit?" + payment},
		{line: "GET /nacos/configs/export"},
	}
	_, err := ops.CreateNamespace.Do(t.Context(), n.Ops(), admin, ops.Body(config.Namespace{ID: "other", Name: "other"}))
	require.NoError(t, err)
	aimed := len(probes)
	for _, p := range allProbes(t, n) {
		if strings.HasPrefix(p.line, "GET ") && !strings.Contains(p.line, "/stream") {
			probes = append(probes, p)
		}
	}
	shown := 0
	for i, p := range probes {
		from := fmt.Sprintf("127.9.%d.%d", i/250, 1+i%250)
		_, answer := p.send(reader, "X-Forwarded-For", from, "Cookie", "rollcall_session="+reader.token)
		if packed := strings.HasPrefix(answer, "PK") && strings.Contains(unzipped(answer), "payment"); !packed && !strings.Contains(answer, "content-hush") {
			assert.GreaterOrEqual(t, i, aimed, "%s shows no content: %.300s", p.line, answer)
			continue
		}
		shown++
		reads := audited(t, root, ops.AuditFilter{User: "reader", Address: from, DataID: "payment", Streams: []audit.Stream{audit.Reads}})
		assert.NotEmpty(t, reads, p.line)
	}
	require.Greater(t, shown, aimed+5)

	sdk := reader.dial(nacostest.Options{Group: "PAY", ClientIP: "127.8.8.8"})
	for range 3 {
		_, err := sdk.Get(t.Context(), "payment")
		require.NoError(t, err)
	}
	fetches := audited(t, root, ops.AuditFilter{Address: "127.8.8.8"})
	require.Equal(t, []string{"reader config-read fetch payment"}, briefly(fetches))
	require.NotEqual(t, "127.8.8.8", fetches[0].Address, "a declared address is not taken for the real one")

	reader.ask("GET /api/v1/configs?contains=content-hush", "", "X-Forwarded-For", "127.7.7.7")
	require.Equal(t, []string{"reader config-search"}, briefly(audited(t, root, ops.AuditFilter{Address: "127.7.7.7"})))
	require.Subset(t, briefly(audited(t, root, ops.AuditFilter{Streams: []audit.Stream{audit.Exports}})),
		[]string{"reader export archive", "reader export pull manifest.json", "reader export pull"})
	_, export := root.ask("GET /api/v1/audit/export", "")
	require.Contains(t, export, `"payment"`)
	require.NotContains(t, export, "hush")
	require.NotContains(t, export, reader.token)
}

func TestLoginsAndFailuresAreAuditedAtEveryDoor(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("on"), behindProxy)
	root, ann := logIn(t, n, admin), addUser(t, n, "ann", "dev:*:*", "r")
	doors := map[string]func(from, name, password string){}
	post := func(line, kind, format string) func(from, name, password string) {
		return func(from, name, password string) {
			visitor{t: t, node: n}.ask(line, fmt.Sprintf(format, name, password), "Content-Type", kind, "X-Forwarded-For", from, "Console-Script", "1")
		}
	}
	const form = "application/x-www-form-urlencoded"
	doors["token api"] = post("POST /api/v1/auth/login", "application/json", `{"username":%q,"password":%q}`)
	doors["token v1"] = post("POST /nacos/v1/auth/login", form, "username=%s&password=%s")
	doors["token v3"] = post("POST /nacos/v3/auth/user/login", form, "username=%s&password=%s")
	doors["session console"] = post("POST /nacos/login", form, "username=%s&password=%s")
	doors["per-call query"] = func(from, name, password string) {
		visitor{t: t, node: n}.ask("GET /nacos/v1/cs/configs?tenant=dev&group=g&dataId=d&username="+name+"&password="+password, "", "X-Forwarded-For", from)
	}
	i := 0
	for door, try := range doors {
		i++
		from, way := fmt.Sprint("127.9.0.", i), strings.Fields(door)[0]
		try(from, "ann", "ann-hush")
		try(from, "ann", "wrong-hush")
		try(from, "ann-hush", "ann")
		got := briefly(audited(t, root, ops.AuditFilter{Address: from}))
		require.Equal(t, []string{"ann login " + way, "ann login-failed wrong-password", "login-failed wrong-password"}, got, door)
	}

	visitor{t, n, "forged-hush"}.ask("GET /api/v1/configs", "", "X-Forwarded-For", "127.9.1.1")
	ann.ask("GET /api/v1/config?dataId=db", "", "X-Forwarded-For", "127.9.1.1")
	status, _ := ann.ask("GET /api/v1/audit", "", "X-Forwarded-For", "127.9.1.1")
	require.Equal(t, http.StatusForbidden, status)
	refused := audited(t, root, ops.AuditFilter{Address: "127.9.1.1"})
	require.Equal(t, []string{"login-failed token-invalid", "ann denied", "ann denied"}, briefly(refused))
	require.Contains(t, refused[1].Text, "db")
	_, export := root.ask("GET /api/v1/audit/export", "")
	require.NotContains(t, export, "hush")
}

func TestAllNodesEndWithOneAuditLog(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 3, withAuth("on"))
	root := logIn(t, nodes[0], admin)
	require.Subset(t, briefly(audited(t, root, ops.AuditFilter{})), []string{"audit begun", "access-changed key-made", "access-changed first-admin"})
	put := func(n *nodetest.Node, dataID string) {
		write(t, func() error {
			_, err := ops.PutConfig.Do(t.Context(), n.Ops(), admin, ops.ForConfig(config.Key{Namespace: "public", Group: "G", DataID: dataID}, editor.Put{Content: "x"}))
			return err
		})
	}
	put(nodes[1], "before")
	reader := logIn(t, nodes[2], admin)
	require.Eventually(t, func() bool { // A node that is out of touch for a moment answers from its own copy.
		status, _ := reader.ask("GET /api/v1/config?group=G&dataId=before", "")
		return status == http.StatusOK
	}, time.Minute, 10*time.Millisecond)
	require.NoError(t, nodes[2].Stop(), "it writes its notes as it stops")
	put(nodes[0], "during")
	root.ask("PUT /api/v1/eviction/freeze?for=1m", "")
	nodes[2].Restart()
	joiner := nodetest.Start(t, withAuth("on"), func(s *node.Settings) {
		s.Peers, s.ClusterSecret = []string{s.Listen, nodes[0].HTTPAddress()}, nodes[0].Settings.ClusterSecret
	})

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		want := audited(t, root, ops.AuditFilter{})
		require.Subset(t, briefly(want), []string{
			"nacos config-published created before", "nacos config-published created during", "nacos config-read view before",
			"nacos freeze frozen", "membership joined",
		})
		for _, n := range []*nodetest.Node{nodes[1], nodes[2], joiner} {
			require.Equal(t, want, audited(t, visitor{root.t, n, root.token}, ops.AuditFilter{}))
		}
		var status cluster.Status
		_, answer := root.ask("GET /api/v1/cluster?verify=30s", "")
		require.NoError(t, json.Unmarshal([]byte(answer), &status))
		require.Equal(t, cluster.Agree, status.Durable)
	}, time.Minute, 100*time.Millisecond)
}
