package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

// putConfig runs config put with content on standard input.
func putConfig(t *testing.T, n *nodetest.Node, dataID, content string, flags ...string) result {
	return rollcall(t, content, append([]string{"config", "put", dataID, "--server", n.URL()}, flags...)...)
}

func mustPutConfig(t *testing.T, n *nodetest.Node, dataID, content string, flags ...string) string {
	t.Helper()
	r := putConfig(t, n, dataID, content, flags...)
	require.Zero(t, r.code, r.err)
	return r.out
}

func requireRefusal(t *testing.T, r result, cause string) {
	t.Helper()
	require.Equal(t, 1, r.code, r.out)
	require.Contains(t, r.err, cause)
}

func writeConfigFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
}

func TestConfigComesBackByteForByte(t *testing.T) {
	n := nodetest.Start(t)
	const content = "\ufeffname: \"<购物车> & \u2028\"\r\n\r\n# no line end \t"
	require.Equal(t, "cart.yaml created as version 1\n", mustPutConfig(t, n, "cart.yaml", content, "-g", "SHOP"))
	n.Restart()
	require.Equal(t, content, succeed(t, n, "config", "get", "cart.yaml", "-g", "SHOP"))
	require.Regexp(t, `SHOP +cart.yaml +yaml +1 `, succeed(t, n, "config", "list", "c*", "-g", "*"))

	requireRefusal(t, against(t, n, "config", "get", "cart.yaml"), "does not exist")
	requireRefusal(t, against(t, n, "config", "delete", "cart.yaml"), "nothing to delete")
	requireRefusal(t, putConfig(t, n, "a", "caf\xe9"), "not UTF-8")
	requireRefusal(t, putConfig(t, n, "a", " \n"), "blank")
	requireRefusal(t, putConfig(t, n, "a/b", "x"), "invalid dataId")
}

func TestConfigPutChecksSyntaxAndBase(t *testing.T) {
	n := nodetest.Start(t)
	requireRefusal(t, putConfig(t, n, "a.json", "{\n  \"a\": 1,\n}"), "a.json is not valid json: line 3, column 1")
	requireRefusal(t, putConfig(t, n, "a", "a = = 1", "--type", "toml"), "line 1, column 5")
	requireRefusal(t, putConfig(t, n, "a", "a: 1", "--type", "yml"), "the type is one of")
	mustPutConfig(t, n, "a.json", "{", "--no-check", "--base", "0")

	mustPutConfig(t, n, "a.json", "1\n", "--base", "1", "-m", "mend it")
	requireRefusal(t, putConfig(t, n, "a.json", "2\n", "--base", "1"), "is at version 2")
	requireRefusal(t, putConfig(t, n, "a.json", "2\n", "--base", "0"), "exists already")
	require.Contains(t, mustPutConfig(t, n, "a.json", "2\n", "--dry-run"), "-1\n+2\na.json would be updated as version 3")
	require.Equal(t, "1\n", succeed(t, n, "config", "get", "a.json"))
	require.Regexp(t, `2 .* updated .* mend it\n1 .* created`, succeed(t, n, "config", "history", "a.json"))
}

func TestConfigDiffAndRestore(t *testing.T) {
	n := nodetest.Start(t)
	for _, content := range []string{"limit: 1\n", "limit: 2\n", "limit: 3\n"} {
		mustPutConfig(t, n, "cart", content, "--type", "yaml")
	}
	require.Equal(t, "--- cart (version 2)\n+++ cart (version 3)\n@@ -1 +1 @@\n-limit: 2\n+limit: 3\n", succeed(t, n, "config", "diff", "cart"))
	require.Contains(t, succeed(t, n, "config", "diff", "cart", "1", "2"), "-limit: 1\n+limit: 2\n")
	requireRefusal(t, against(t, n, "config", "restore", "cart"), "name the version")
	requireRefusal(t, against(t, n, "config", "restore", "cart", "9"), "no such version")

	succeed(t, n, "config", "restore", "cart", "1")
	succeed(t, n, "config", "delete", "cart")
	require.Contains(t, succeed(t, n, "config", "restore", "cart", "5", "--dry-run"), "+limit: 1\n")
	succeed(t, n, "config", "restore", "cart")
	doc := decode[config.Document](t, n, "config", "get", "cart")
	require.Equal(t, []any{6, "limit: 1\n", "yaml"}, []any{doc.Number, doc.Content, doc.Type})
	require.Equal(t, "limit: 3\n", succeed(t, n, "config", "get", "cart", "--at", "3"))
}

func TestConfigPullThenApply(t *testing.T) {
	n := nodetest.Start(t)
	mustPutConfig(t, n, "limits.yaml", "max: 1\r\n", "--description", "kept")
	mustPutConfig(t, n, "rules.json", "not json", "--no-check")
	dir := filepath.Join(t.TempDir(), "shop")
	changed := func(args ...string) (names []string) {
		for _, c := range decode[editor.Outcome](t, n, append([]string{"config"}, args...)...).Changes {
			names = append(names, c.DataID+" "+string(c.Op))
		}
		return names
	}

	succeed(t, n, "config", "pull", dir)
	require.Equal(t, []string{"manifest.json created"}, changed("apply", dir, "--base", "0"))
	require.Contains(t, succeed(t, n, "config", "pull", dir), "--base 1")
	require.Empty(t, changed("apply", dir))

	writeConfigFiles(t, dir, map[string]string{"limits.yaml": "max: 2\r\n", "rules.json": "{", ".DS_Store": "\xff"})
	requireRefusal(t, against(t, n, "config", "pull", dir), "--overwrite")
	requireRefusal(t, against(t, n, "config", "apply", dir), "rules.json is not valid json")
	writeConfigFiles(t, dir, map[string]string{"rules.json": "{}"})
	require.Contains(t, succeed(t, n, "config", "apply", dir, "--dry-run"), "-max: 1\r\n+max: 2\r\n")
	require.Equal(t, "max: 1\r\n", succeed(t, n, "config", "get", "limits.yaml"))
	require.Equal(t, []string{"limits.yaml updated", "rules.json updated", "manifest.json updated"}, changed("apply", dir))
	require.Equal(t, "kept", decode[config.Document](t, n, "config", "get", "limits.yaml").Description)
	requireRefusal(t, against(t, n, "config", "apply", dir, "--base", "1"), "is at version 2")

	require.NoError(t, os.Remove(filepath.Join(dir, "rules.json")))
	require.Equal(t, []string{"rules.json deleted", "manifest.json updated"}, changed("apply", dir, "--prune"))
	older := t.TempDir()
	writeConfigFiles(t, older, map[string]string{"rules.json": "{}"})
	require.Contains(t, against(t, n, "config", "pull", older).err, "rules.json is not in the release")
	require.Equal(t, []string{"limits.yaml updated", "rules.json created", "manifest.json updated"}, changed("restore", "manifest.json", "1"))
	require.Equal(t, "not json", succeed(t, n, "config", "get", "rules.json"))
	requireRefusal(t, against(t, n, "config", "apply", dir, "--manifest", "rules.json"), "is no manifest")
}

func TestConfigExportThenImport(t *testing.T) {
	n := nodetest.Start(t)
	mustPutConfig(t, n, "cart", "limit: 1\n", "-g", "SHOP", "--type", "yaml", "--app", "shop", "--description", "the cart")
	file := filepath.Join(t.TempDir(), "export.zip")
	requireRefusal(t, against(t, n, "config", "export", file), "no config matches")
	succeed(t, n, "config", "export", file, "-g", "*")
	require.Equal(t, "same     SHOP/cart\n", succeed(t, n, "config", "import", file))
	mustPutConfig(t, n, "cart", "limit: 2\n", "-g", "SHOP")
	requireRefusal(t, against(t, n, "config", "import", file), "nothing was imported")
	requireRefusal(t, against(t, n, "config", "import", file, "-n", "typo"), "does not exist")

	other := nodetest.Start(t)
	require.Equal(t, "imported SHOP/cart\n", succeed(t, other, "config", "import", file))
	doc := decode[config.Document](t, other, "config", "get", "cart", "-g", "SHOP")
	require.Equal(t, config.Meta{Type: "yaml", App: "shop", Description: "the cart"}, doc.Meta)
}
