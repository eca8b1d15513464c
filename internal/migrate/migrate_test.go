package migrate_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/migrate"
	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/migrate/migratetest"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

type counts = map[migrate.Kind]map[importer.Outcome]int

func publish(t *testing.T, to *nodetest.Node, dataID, content string, more ...string) {
	migratetest.Call(t, to.URL(), "POST /v1/cs/configs", append(more, "dataId", dataID, "group", "G", "content", content)...)
}

func TestEachVersionOfTheAPIIsOnlyRead(t *testing.T) {
	t.Parallel()
	old := nodetest.Start(t, migratetest.Open)
	migratetest.Call(t, old.URL(), "POST /v1/console/namespaces", "customNamespaceId", "shop", "namespaceName", "Shop")
	for i := range 101 {
		publish(t, old, fmt.Sprint("c", i), "x", "tenant", "shop")
	}
	publish(t, old, "app", "one")
	publish(t, old, "app", "two", "type", "yaml", "config_tags", "a,b")
	publish(t, old, "app", "blue", "tag", "blue")
	migratetest.Call(t, old.URL(), "POST /v1/ns/instance", "serviceName", "db", "ip", "127.0.0.2", "port", "1", "ephemeral", "false")
	migratetest.Call(t, old.URL(), "PUT /v1/ns/service", "serviceName", "db", "protectThreshold", "0.5")
	migratetest.Call(t, old.URL(), "POST /v1/ns/instance", "serviceName", "web", "ip", "127.0.0.2", "port", "2", "enabled", "false", "namespaceId", "never-created",
		"metadata", "preserved.heart.beat.timeout=600000,preserved.ip.delete.timeout=600000")

	for _, version := range []string{"2.0.4", "2.5.1", "3.0.3", "3.2.0"} {
		from := migratetest.AsNacos(t, old.URL(), version, func(r *http.Request) { assert.Equal(t, http.MethodGet, r.Method) })
		options := migrate.Options{From: migrate.FromAPI(migratetest.Client(t, from)), To: migratetest.Client(t, nodetest.Start(t).URL()), History: 100}
		for _, outcome := range []importer.Outcome{importer.Copied, importer.Same} {
			report, err := migrate.Run(t.Context(), options)
			require.NoError(t, err)
			want := counts{
				migrate.Namespace: {outcome: 1}, migrate.Config: {outcome: 102}, migrate.Gray: {outcome: 1},
				migrate.Settings: {outcome: 1}, migrate.Instance: {outcome: 1}, migrate.Edit: {outcome: 1},
			}
			if outcome == importer.Copied {
				want[migrate.Past] = map[importer.Outcome]int{outcome: 1}
			}
			require.Equal(t, want, report.Counts, "%s: %+v", version, report.Findings)
			require.Equal(t, &migrate.Comparison{Compared: 103, Mismatches: []migrate.Mismatch{}}, report.Comparison)
		}
	}
}

func TestWithoutV1AVersionForATagIsCopiedOrNamed(t *testing.T) {
	t.Parallel()
	old, fresh := nodetest.Start(t, migratetest.Open), nodetest.Start(t)
	publish(t, old, "app", "main")
	for _, tag := range []string{"once", "twice", "gone"} {
		publish(t, old, "app", "first for "+tag, "tag", tag)
	}
	migratetest.Call(t, old.URL(), "DELETE /v1/cs/configs", "dataId", "app", "group", "G", "tag", "gone")
	from := migratetest.Client(t, migratetest.AsNacos(t, old.URL(), "3.2.0", func(*http.Request) {}))
	options := migrate.Options{From: migrate.FromAPI(from), To: migratetest.Client(t, fresh.URL()), History: 100}
	report, err := migrate.Run(t.Context(), options)
	require.NoError(t, err)
	require.Equal(t, map[importer.Outcome]int{importer.Copied: 2}, report.Counts[migrate.Gray])

	// The history holds what an update replaced, and not what it wrote.
	publish(t, old, "app", "second", "tag", "twice")
	for _, options.DryRun = range []bool{true, false} {
		report, err = migrate.Run(t.Context(), options)
		require.NoError(t, err)
		require.Equal(t, 1, report.Left())
		require.Equal(t, []migrate.Finding{{
			Kind: migrate.Gray, Name: "public/G/app (tag_twice)", Outcome: importer.Refused,
			Detail: "Nacos 3.2.0 has no API that reads the version for a tag: only MySQL has its content",
		}}, report.Findings)
	}
	for _, tag := range []string{"once", "twice"} {
		require.Equal(t, "first for "+tag, migratetest.Call(t, fresh.URL(), "GET /v1/cs/configs", "dataId", "app", "group", "G", "tag", tag))
	}
}

func TestANamespaceThatWasNeverCreatedIsCopiedOrReported(t *testing.T) {
	t.Parallel()
	old := nodetest.Start(t, migratetest.Open)
	migratetest.Call(t, old.URL(), "POST /v1/ns/instance", "serviceName", "db", "ip", "127.0.0.2", "port", "1", "ephemeral", "false", "namespaceId", "never-created")
	publish(t, old, "app", "one", "tenant", "never-created")
	nacos := migratetest.AsNacos(t, old.URL(), "2.1.2", func(*http.Request) {})
	run := func(from string) migrate.Report {
		report, err := migrate.Run(t.Context(), migrate.Options{From: migrate.FromAPI(migratetest.Client(t, from)), To: migratetest.Client(t, nodetest.Start(t).URL())})
		require.NoError(t, err)
		return report
	}
	require.Equal(t, counts{migrate.Config: {importer.Copied: 1}, migrate.Instance: {importer.Copied: 1}}, run(nacos).Counts)
	blind := run(migratetest.Without(t, nacos, "/service/names"))
	require.Equal(t, 1, blind.Left())
	require.Contains(t, blind.Findings[0].Detail, "namespaces that were never created cannot be found")
}

func TestWhatWasRemovedInRollcallStaysRemoved(t *testing.T) {
	t.Parallel()
	old, fresh := nodetest.Start(t), nodetest.Start(t)
	instance := func(on *nodetest.Node, method, port string) {
		migratetest.Call(t, on.URL(), method+" /v1/ns/instance", "serviceName", "db", "ip", "127.0.0.2", "port", port, "ephemeral", "false")
	}
	options := migrate.Options{From: migrate.FromAPI(migratetest.Client(t, old.URL())), To: migratetest.Client(t, fresh.URL())}
	run := func() counts {
		report, err := migrate.Run(t.Context(), options)
		require.NoError(t, err)
		return report.Counts
	}
	migratetest.Call(t, old.URL(), "POST /v1/console/namespaces", "customNamespaceId", "shop", "namespaceName", "Shop")
	instance(old, "POST", "1")
	migratetest.Call(t, old.URL(), "PUT /v1/ns/service", "serviceName", "db", "protectThreshold", "0.5")
	run()

	instance(fresh, "DELETE", "1")
	migratetest.Call(t, fresh.URL(), "PUT /v1/ns/service", "serviceName", "db", "protectThreshold", "0")
	migratetest.Call(t, fresh.URL(), "DELETE /v1/console/namespaces", "namespaceId", "shop")
	fresh.Restart()
	instance(old, "POST", "2")
	require.Equal(t, counts{migrate.Namespace: {importer.Different: 1}, migrate.Settings: {importer.Different: 1}, migrate.Instance: {importer.Different: 1, importer.Copied: 1}}, run())
	options.Overwrite = true
	require.Equal(t, counts{migrate.Namespace: {importer.Copied: 1}, migrate.Settings: {importer.Copied: 1}, migrate.Instance: {importer.Copied: 1, importer.Same: 1}}, run())
}

func TestAnotherSourceDoesNotReplaceWhatTheFirstBrought(t *testing.T) {
	t.Parallel()
	to := migratetest.Client(t, nodetest.Start(t).URL())
	for i, outcome := range []importer.Outcome{importer.Copied, importer.Different} {
		old := nodetest.Start(t)
		publish(t, old, "app", fmt.Sprint("of source ", i))
		report, err := migrate.Run(t.Context(), migrate.Options{From: migrate.FromAPI(migratetest.Client(t, old.URL())), To: to, History: 100})
		require.NoError(t, err)
		require.Equal(t, counts{migrate.Config: {outcome: 1}}, report.Counts)
		require.Len(t, report.Comparison.Mismatches, i)
	}
}

func TestAGrayVersionEditedInRollcallStays(t *testing.T) {
	t.Parallel()
	old, fresh := nodetest.Start(t), nodetest.Start(t)
	options := migrate.Options{From: migrate.FromAPI(migratetest.Client(t, old.URL())), To: migratetest.Client(t, fresh.URL()), History: 100}
	publish(t, old, "app", "one")
	publish(t, old, "app", "theirs", "tag", "blue")
	_, err := migrate.Run(t.Context(), options)
	require.NoError(t, err)
	publish(t, fresh, "app", "mine", "tag", "blue")

	// A bridge then brings a new main version.
	publish(t, old, "app", "two")
	entries, err := options.To.Configs(t.Context())
	require.NoError(t, err)
	require.NoError(t, options.To.Write(t.Context(), entries[0], config.Step{Content: []byte("two"), By: config.Author{Message: nacosclient.CopiedFrom("nacos")}}))

	report, err := migrate.Run(t.Context(), options)
	require.NoError(t, err)
	require.Equal(t, map[importer.Outcome]int{importer.Different: 1}, report.Counts[migrate.Gray])
	require.Equal(t, "mine", migratetest.Call(t, fresh.URL(), "GET /v1/cs/configs", "dataId", "app", "group", "G", "tag", "blue"))
	require.False(t, nacosclient.IsCopy(config.Version{Author: config.Author{Message: "copied from staging"}}), "a person may write that")
}

func TestALongHistoryIsCutAndThatIsSaid(t *testing.T) {
	t.Parallel()
	old, to := nodetest.Start(t), migratetest.Client(t, nodetest.Start(t).URL())
	for i := range 6 {
		publish(t, old, "app", fmt.Sprint(i))
	}
	report, err := migrate.Run(t.Context(), migrate.Options{From: migrate.FromAPI(migratetest.Client(t, old.URL())), To: to, History: 2})
	require.NoError(t, err)
	require.Equal(t, 2, report.Counts[migrate.Past][importer.Copied])
	require.Contains(t, report.Notes, "public/G/app has a longer history than its last 2 changes, which are copied")
}

func TestAnImportIsAllOrNothingAndCoversNoUnseenChange(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	to, key, good := migratetest.Client(t, n.URL()), config.Key{Namespace: "public", Group: "G", DataID: "app"}, config.Step{Content: []byte("theirs")}
	publish(t, n, "app", "mine")
	for status, in := range map[int][]config.Import{
		http.StatusConflict: {{Key: key, Steps: []config.Step{good}}},
		http.StatusBadRequest: {
			{Key: key, After: 1},
			{Key: key, After: 1, Steps: []config.Step{good, {Content: []byte{0xff}}}},
			{Key: key, After: 1, Steps: []config.Step{{Content: good.Content, Gray: config.Staged}}},
			{Key: key, After: 1, Steps: []config.Step{{Content: good.Content, Gray: config.Beta}}},
		},
	} {
		for _, in := range in {
			require.Equal(t, status, nacosclient.Status(to.Import(t.Context(), in)), "%+v", in)
		}
	}
	require.Equal(t, "mine", migratetest.Call(t, n.URL(), "GET /v1/cs/configs", "dataId", "app", "group", "G"))
}

func TestAddressesWithSecretsAreRefusedWithoutRepeatingThem(t *testing.T) {
	for _, address := range []string{"mysql://u:hush@db/nacos", "mysql://u@db/nacos?password=hush", "mysql://u:hush%@db/nacos", "mysql://db"} {
		_, err := migrate.FromMySQL(address, "", "", nil)
		require.Error(t, err, address)
		require.NotContains(t, err.Error(), "hush")
	}
}
