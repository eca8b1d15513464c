package migrate_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/migrate"
	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/migrate/migratetest"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func TestEncryptedVersionsKeepTheirBytesAndSecretOnesTheirMark(t *testing.T) {
	t.Parallel()
	old, key := nodetest.Start(t, migratetest.Open), config.Key{Namespace: "public", Group: "G", DataID: "cipher-aes-db"}
	publish(t, old, key.DataID, "one")
	publish(t, old, key.DataID, "two")
	publish(t, old, key.DataID, "blue", "tag", "blue")
	digests := func(n *nodetest.Node) (all []string) {
		history, err := ops.ListConfigVersions.Do(t.Context(), n.Ops(), auth.Caller{}, key)
		require.NoError(t, err)
		for _, v := range history {
			all = append(all, v.MD5+v.SHA256+v.EncryptedDataKey)
		}
		return all
	}
	run := func(from string) *nodetest.Node {
		fresh := nodetest.Start(t)
		report, err := migrate.Run(t.Context(), migrate.Options{From: migrate.FromAPI(migratetest.Client(t, from)), To: migratetest.Client(t, fresh.URL()), History: 100})
		require.NoError(t, err)
		require.Empty(t, report.Comparison.Mismatches, from)
		return fresh
	}
	for _, version := range []string{"2.5.1", "3.0.3"} {
		require.ElementsMatch(t, digests(old), digests(run(migratetest.AsNacos(t, old.URL(), version, func(*http.Request) {}))), version)
	}

	secret := config.Import{Key: key.Sibling("db"), Steps: []config.Step{{Content: []byte("hush"), Meta: config.Meta{Secret: true}}}}
	require.NoError(t, migratetest.Client(t, old.URL()).Import(t.Context(), secret))
	moved, err := ops.ShowConfig.Do(t.Context(), run(old.URL()).Ops(), auth.Caller{}, ops.ConfigGray{Key: secret.Key})
	require.NoError(t, err)
	require.True(t, moved.Secret)
}

func TestAGrayVersionWhoseKeyNacosLostIsRefused(t *testing.T) {
	t.Parallel()
	old, key := nodetest.Start(t, migratetest.Open), config.Key{Namespace: "public", Group: "G", DataID: "cipher-aes-db"}
	publish(t, old, key.DataID, "one")
	keyless := config.Step{Content: []byte("d80374b5ba45c2fb3882663b242c27dc"), Gray: config.Beta, Rule: config.Rule{IPs: []string{"127.9.9.9"}}}
	from := migratetest.Client(t, old.URL())
	require.NoError(t, from.Import(t.Context(), config.Import{Key: key, After: 1, Steps: []config.Step{keyless}}))
	report, err := migrate.Run(t.Context(), migrate.Options{From: migrate.FromAPI(from), To: migratetest.Client(t, nodetest.Start(t).URL())})
	require.NoError(t, err)
	require.Equal(t, map[importer.Outcome]int{importer.Refused: 1}, report.Counts[migrate.Gray])
	require.Equal(t, map[importer.Outcome]int{importer.Copied: 1}, report.Counts[migrate.Config])
}
