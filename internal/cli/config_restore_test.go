package cli_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/archive"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// firstBackup is one that the first release wrote.
const firstBackup = "../node/testdata/format1-full/data.backup"

func fromBackup(file string, args ...string) []string {
	return slices.Concat([]string{"config", "restore", "--from-backup", file}, args)
}

func takeBackup(t *testing.T, n *nodetest.Node) string {
	file := filepath.Join(t.TempDir(), "backup")
	succeed(t, n, "backup", file)
	return file
}

func TestANamespaceComesBackFromABackupAsPlanned(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	succeed(t, n, "namespace", "create", "shop")
	for _, dataID := range []string{"changed.yaml", "deleted.yaml", "same.yaml"} {
		mustPutConfig(t, n, dataID, "password: old-secret\r\n", "-n", "shop")
	}
	mustPutConfig(t, n, "elsewhere", "1")
	file := takeBackup(t, n)
	mustPutConfig(t, n, "changed.yaml", "password: new-secret\n", "-n", "shop", "--description", "since")
	succeed(t, n, "config", "delete", "deleted.yaml", "-n", "shop")
	mustPutConfig(t, n, "added", "1", "-n", "shop", "-g", "NEW")
	mustPutConfig(t, n, "elsewhere", "2")
	restore := func(args ...string) []string { return fromBackup(file, append(args, "-n", "shop")...) }

	shown := against(t, n, restore("--dry-run")...)
	require.Contains(t, shown.out, "1 to replace, 1 to create, 1 unchanged")
	require.Contains(t, shown.out, `description: "since" -> ""`)
	require.NotContains(t, shown.out, "-secret")
	require.Contains(t, shown.err, "NEW/added")

	stale := decode[editor.Transferred](t, n, restore("--dry-run")...).Plan.ID
	mustPutConfig(t, n, "changed.yaml", "a: 3\n", "-n", "shop")
	require.Equal(t, 1, against(t, n, restore("--plan", stale)...).code)
	requireRefusal(t, against(t, n, "config", "get", "deleted.yaml", "-n", "shop"), "does not exist")

	require.Len(t, decode[editor.Transferred](t, n, restore("deleted.yaml")...).Written, 1)
	succeed(t, n, restore("--plan", decode[editor.Transferred](t, n, restore("--dry-run")...).Plan.ID)...)
	doc := decode[config.Document](t, n, "config", "get", "changed.yaml", "-n", "shop")
	require.Equal(t, "password: old-secret\r\n", doc.Content)
	require.Equal(t, config.Meta{Type: "yaml"}, doc.Meta)
	require.Equal(t, "1", succeed(t, n, "config", "get", "added", "-n", "shop", "-g", "NEW"))
	require.Equal(t, "2", succeed(t, n, "config", "get", "elsewhere"))

	require.Equal(t, plan.Totals{plan.Unchanged: 3}, decode[editor.Transferred](t, n, restore("--prune", "-g", "DEFAULT_GROUP")...).Plan.Totals)
	require.Regexp(t, `delete +config shop/NEW/added`, succeed(t, n, restore("--prune")...))
	requireRefusal(t, against(t, n, "config", "get", "added", "-n", "shop", "-g", "NEW"), "does not exist")
}

func TestABackupOfTheFirstReleaseRestoresANamespaceThatIsGone(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	require.Regexp(t, `create +namespace shop`, succeed(t, n, fromBackup(firstBackup, "-n", "shop", "--dry-run")...))
	require.NotContains(t, succeed(t, n, "namespace", "list"), "shop")
	piped, err := os.ReadFile(firstBackup)
	require.NoError(t, err)
	r := rollcall(t, string(piped), fromBackup("-", "-n", "shop", "--server", n.URL())...)
	require.Zero(t, r.code, r.err)
	require.Regexp(t, `shop +商店 +1 +0 +the-shop`, succeed(t, n, "namespace", "list"))
	doc := decode[config.Document](t, n, "config", "get", "tagged.properties", "-n", "shop", "-g", "CART")
	require.Equal(t, config.Meta{Type: "properties", App: "shop", Description: "described", Tags: []string{"t1", "t2"}}, doc.Meta)

	require.Contains(t, succeed(t, n, fromBackup(firstBackup, "manifest.json", "-g", "SHOP")...), "public/SHOP/limits.yaml")
	require.Contains(t, against(t, n, fromBackup(firstBackup, "-n", "public")...).err, "beta")
	require.Equal(t, "\ufefflimit: 2\r\nname: 购物车\r\n", succeed(t, n, "config", "get", "cart.yaml"))
	require.Equal(t, "a2V5", decode[config.Document](t, n, "config", "get", "cipher-aes-secret").EncryptedDataKey)
	requireRefusal(t, against(t, n, "config", "get", "deleted"), "does not exist")
}

func TestOnlyWhatWasNamedLeavesASoundBackup(t *testing.T) {
	t.Parallel()
	sent := make(chan []byte, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sent <- body
		w.WriteHeader(http.StatusBadRequest)
	}))
	defer server.Close()
	sound, err := os.ReadFile(firstBackup)
	require.NoError(t, err)
	run := func(file []byte, args ...string) result {
		return rollcall(t, string(file), fromBackup("-", append(args, "--server", server.URL)...)...)
	}

	unpacked, err := gzip.NewReader(bytes.NewReader(sound))
	require.NoError(t, err)
	records, err := io.ReadAll(unpacked)
	require.NoError(t, err)
	var altered bytes.Buffer
	packed := gzip.NewWriter(&altered)
	_, err = packed.Write(bytes.Replace(records, []byte("limit: 2"), []byte("limit: 3"), 1))
	require.NoError(t, errors.Join(err, packed.Close()))
	requireRefusal(t, run(altered.Bytes(), "-n", "shop"), "checksum")
	requireRefusal(t, run(sound[:len(sound)-30], "-n", "shop"), "cut short")
	requireRefusal(t, run(records, "-n", "shop"), "not a Rollcall backup")
	requireRefusal(t, run(sound, "-n", "商店"), `"shop"`)
	requireRefusal(t, run(sound, "-n", "shop", "tagged.properties"), "--group CART")
	requireRefusal(t, run(sound, "deleted"), "it has no config")
	for _, args := range [][]string{{}, {"cart.yaml", "1"}, {"cart.yaml", "--prune"}, {"cart.yaml", "--percent", "5"}} {
		require.Equal(t, 2, run(sound, args...).code, args)
	}
	require.Empty(t, sent)

	run(sound, "cart.yaml")
	held, err := archive.Read(<-sent, "public", config.Limits{}.WithDefaults())
	require.NoError(t, err)
	require.Len(t, held.Changes, 1)
	require.Empty(t, append(held.Ignored, held.Lost...))
}

func TestARestoreFromABackupKeepsToTheCallersRights(t *testing.T) {
	ownHome(t)
	n := nodetest.Start(t, withAuth("on"))
	typed(t, n, "admin-secret", "login")
	typed(t, n, "cart-secret", "user", "create", "cart")
	succeed(t, n, "role", "grant", "carters", "public:*:*", "r")
	succeed(t, n, "role", "grant", "carters", "*:CART:*", "rw")
	succeed(t, n, "role", "give", "carters", "cart")
	typed(t, n, "cart-secret", "login", "--username", "cart")
	succeed(t, n, fromBackup(firstBackup, "cart.yaml", "--dry-run")...)
	require.Equal(t, 1, against(t, n, fromBackup(firstBackup, "cart.yaml")...).code)
	requireRefusal(t, against(t, n, fromBackup(firstBackup, "-n", "shop")...), "administrator")
	requireRefusal(t, against(t, n, "config", "get", "tagged.properties", "-n", "shop", "-g", "CART"), "does not exist")
}

func TestARestoreNamesTheNamespaceInItsWayOnlyToAnAdministrator(t *testing.T) {
	ownHome(t)
	n := nodetest.Start(t, withAuth("on"))
	typed(t, n, "admin-secret", "login")
	typed(t, n, "cart-secret", "user", "create", "cart")
	succeed(t, n, "namespace", "create", "merger", "--name", "商店")
	restore := fromBackup(firstBackup, "-n", "shop", "--dry-run")
	requireRefusal(t, against(t, n, restore...), "merger")
	typed(t, n, "cart-secret", "login", "--username", "cart")
	refused := against(t, n, restore...)
	requireRefusal(t, refused, "administrator")
	require.NotContains(t, refused.err, "merger")
}
