package migrate_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

const awkward = "\ufeff# 配置\r\nurl: a+b&c=%20;\r\n\t \n"

func TestMigrateThroughTheAPI(t *testing.T) {
	m := newMove(t)
	old, fresh := m.old, m.fresh
	namespace, dataID := "shop"+m.suffix, "app.yaml"+m.suffix
	database, web := "database"+m.suffix, "web"+m.suffix
	db, offline, heavy := harness.NewProvider(t), harness.NewProvider(t), harness.NewProvider(t)
	old.createNamespace(namespace)
	for i := range 120 { // More than a page.
		old.publish(fmt.Sprint("many-", i), fmt.Sprint("n: ", i), "tenant", namespace)
	}
	old.publish(dataID, "one")
	old.publish(dataID, "two")
	old.must("DELETE /v1/cs/configs", configKey(dataID)...)
	old.publish(dataID, "three")
	old.publish(dataID, awkward, "type", "yaml", "appName", "cart", "desc", "the cart", "config_tags", "a,b")
	old.publish(dataID, "for blue", "tag", "blue")
	_, err := old.do("POST /v1/cs/configs", http.Header{"Betaips": {"127.9.9.9,127.9.9.8"}}, configKey(dataID, "content", "for beta")...)
	require.NoError(t, err)
	old.must("POST /v1/ns/instance", instanceKey(database, db, "ephemeral", "false", "weight", "3", "metadata", "role=primary")...)
	old.admin("PUT /v1/ns/service", "PUT /v3/admin/ns/service", "serviceName", database, "protectThreshold", "0.5", "metadata", "owner=dba")
	old.waitList(database, []string{db.Addr})
	grouped := harness.Group + "@@" + database
	if old.major == 3 {
		grouped = database
	}
	old.admin("PUT /v1/ns/cluster", "PUT /v3/admin/ns/cluster", "serviceName", grouped, "clusterName", "DEFAULT",
		"checkPort", "81", "useInstancePort4Check", "false", "healthChecker", `{"type":"NONE"}`)
	const lasting = "preserved.heart.beat.timeout=600000,preserved.ip.delete.timeout=600000"
	for _, p := range []*harness.Provider{offline, heavy} {
		old.must("POST /v1/ns/instance", instanceKey(web, p, "metadata", lasting)...)
	}
	old.waitList(web, []string{offline.Addr, heavy.Addr})
	old.admin("PUT /v1/ns/instance", "PUT /v3/admin/ns/instance", instanceKey(web, heavy, "weight", "9", "metadata", lasting)...)
	old.admin("PUT /v1/ns/instance", "PUT /v3/admin/ns/instance", instanceKey(web, offline, "enabled", "false", "metadata", lasting)...)
	old.waitList(web, []string{heavy.Addr})

	dry := m.migrate("--dry-run")
	require.Zero(t, dry.code, dry.text)
	require.NotContains(t, fresh.node.Run("namespace", "list"), namespace)
	fresh.waitConfig(dataID, "")
	require.NoError(t, fresh.lists(database, nil))

	first := m.migrate()
	require.Zero(t, first.code, first.text)
	require.Equal(t, dry.Counts["config"], first.Counts["config"])
	require.Greater(t, first.Comparison.Compared, 120)
	require.Empty(t, first.Comparison.Mismatches)
	fresh.waitConfig(dataID, awkward)
	fresh.waitConfig("many-119", "n: 119", "tenant", namespace)
	require.Equal(t, []string{"one", "two", "deleted", "three", awkward}, history(t, fresh.node, dataID))
	shown := fresh.must("GET /v1/cs/configs", configKey(dataID, "show", "all")...)
	for _, want := range []string{`"type":"yaml"`, `"appName":"cart"`, `"desc":"the cart"`, `"configTags":"a,b"`, `"createIp":"127.`} {
		require.Contains(t, shown, want)
	}
	beta := fresh.must("GET /v1/cs/configs", configKey(dataID, "beta", "true")...)
	require.Contains(t, beta, `"betaIps":"127.9.9.9,127.9.9.8"`)
	require.Contains(t, beta, "for beta")
	if old.major > 1 { // Nacos 1.4 tells of tags only in its database, and keeps no author for these calls.
		require.Contains(t, shown, `"createUser":"nacos"`)
		fresh.waitConfig(dataID, "for blue", "tag", "blue")
	}

	hosts, err := fresh.hosts(database)
	require.NoError(t, err)
	require.Equal(t, []host{{IP: db.IP, Port: db.Port, Weight: 3, Healthy: true, Metadata: map[string]string{"role": "primary"}}}, hosts)
	settings := fresh.must("GET /v1/ns/catalog/service", "serviceName", database)
	for _, want := range []string{`"protectThreshold":0.5`, `"owner":"dba"`, `"type":"NONE"`, `"defaultCheckPort":81`} {
		require.Contains(t, settings, want)
	}
	// The edits wait for their instances.
	for _, p := range []*harness.Provider{offline, heavy} {
		fresh.must("POST /v1/ns/instance", instanceKey(web, p)...)
	}
	hosts, err = fresh.hosts(web)
	require.NoError(t, err)
	require.Len(t, hosts, 1)
	require.Equal(t, 9.0, hosts[0].Weight)

	again := m.migrate()
	require.Zero(t, again.code, again.text)
	for kind, counts := range again.Counts {
		require.Equal(t, map[string]int{"same": counts["same"]}, counts, kind)
	}

	// What only the source changed is brought up to date. What Rollcall changed stays.
	old.publish("many-1", "newer", "tenant", namespace)
	old.publish("many-2", "newer", "tenant", namespace)
	fresh.publish("many-2", "mine", "tenant", namespace)
	fresh.must("DELETE /v1/cs/configs", configKey("many-3", "tenant", namespace)...)
	fresh.must("PUT /v1/ns/service", "serviceName", database, "protectThreshold", "0.9")
	at := namespace + "/" + harness.Group + "/"
	third := m.migrate()
	require.Equal(t, 1, third.code)
	require.Equal(t, []string{
		"replaced config " + at + "many-1", "different config " + at + "many-2", "different config " + at + "many-3",
		"different settings public/" + harness.Group + "/" + database,
	}, third.findings())
	require.Len(t, third.Comparison.Mismatches, 2)
	fresh.waitConfig("many-1", "newer", "tenant", namespace)
	fresh.waitConfig("many-2", "mine", "tenant", namespace)
	fresh.waitConfig("many-3", "", "tenant", namespace)

	forced := m.migrate("--overwrite")
	require.Zero(t, forced.code, forced.text)
	require.Equal(t, []string{"n: 2", "mine", "newer"}, history(t, fresh.node, "many-2", "-n", namespace))
	old.waitConfig("many-3", "n: 3", "tenant", namespace)
}

func TestMigrateSaysWhichLoginIsMissing(t *testing.T) {
	m := newMove(t)
	n := m.fresh.node
	n.Env = append(n.Env, "ROLLCALL_FROM_PASSWORD=not-the-password")
	wrong := n.TryRun("migrate", "--from", m.old.addr)
	n.Env = append(n.Env, "ROLLCALL_FROM_PASSWORD=", "ROLLCALL_FROM_USERNAME=")
	missing, inURL := n.TryRun("bridge", "--from", m.old.addr, "--state-file", t.TempDir()+"/state"), n.TryRun("migrate", "--from", "http://nacos:hush@"+m.old.addr)
	for _, result := range []harness.Result{wrong, missing} {
		require.Equal(t, 1, result.Code)
		require.Contains(t, result.Stderr, "ROLLCALL_FROM_PASSWORD")
	}
	require.Equal(t, 1, inURL.Code)
	require.NotRegexp(t, "hush|not-the-password", wrong.Stderr+inURL.Stderr)
}
