package cli_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// tree has the content of files by their paths.
type tree map[string]string

func (files tree) writeTo(t *testing.T, dir string) string {
	t.Helper()
	for name := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
	}
	writeConfigFiles(t, dir, files)
	return dir
}

func readTree(t *testing.T, dir string) tree {
	files := tree{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	}))
	return files
}

// served pulls all that a node has.
func served(t *testing.T, n *nodetest.Node) tree {
	t.Helper()
	dir := t.TempDir()
	succeed(t, n, "config", "pull", dir, "--tree")
	return readTree(t, dir)
}

func startWithEnvironments(t *testing.T, settings ...func(*node.Settings)) *nodetest.Node {
	n := nodetest.Start(t, settings...)
	succeed(t, n, "namespace", "create", "test")
	succeed(t, n, "namespace", "create", "prod")
	return n
}

func applyTree(t *testing.T, n *nodetest.Node, dir string, flags ...string) result {
	return against(t, n, append([]string{"config", "apply", dir, "--tree"}, flags...)...)
}

func mustApplyTree(t *testing.T, n *nodetest.Node, dir string, flags ...string) string {
	t.Helper()
	return succeed(t, n, append([]string{"config", "apply", dir, "--tree"}, flags...)...)
}

func TestATreeComesBackByteForByteWithoutWhatElseACheckoutHas(t *testing.T) {
	t.Parallel()
	n := startWithEnvironments(t)
	configs := tree{"test/SHOP/cart.yaml": "\ufeffa: 1\r\n", "prod/SHOP/cart.yaml": "a: 2", "prod/支付/a.b:1.0": "<&>\u2028\n\n", "public/G/x": "1"}
	dir := configs.writeTo(t, t.TempDir())
	tree{
		".git/refs/heads": "1", ".github/workflows/ci.yml": "1", "README.md": "1", "prod/README.md": "1", "docs/intro.md": "1",
		"prod/SHOP/.DS_Store": "\xff", "prod/SHOP/Thumbs.db": "\xff", "__MACOSX/prod/x": "\xff", "prod/SHOP/old/cart.yaml": "1",
	}.writeTo(t, dir)
	applied := applyTree(t, n, dir)
	require.Contains(t, applied.out, "prod/SHOP/cart.yaml created", applied.err)
	require.Contains(t, applied.err, "leaving out prod/README.md")
	require.NotContains(t, applied.err, ".git")
	require.Equal(t, configs, served(t, n))
	require.Equal(t, "nothing has changed\n", mustApplyTree(t, n, dir, "--prune"))
	require.Contains(t, succeed(t, n, "config", "get", "manifest.json", "-n", "prod", "-g", "SHOP"), `"version": 1`)
	require.Equal(t, "nothing has changed\n", succeed(t, n, "config", "apply", filepath.Join(dir, "prod/SHOP"), "-n", "prod", "-g", "SHOP"))

	part := t.TempDir()
	succeed(t, n, "config", "pull", part, "--tree", "-n", "prod", "-g", "SHOP")
	require.Equal(t, tree{"prod/SHOP/cart.yaml": "a: 2"}, readTree(t, part))
	requireRefusal(t, against(t, n, "config", "pull", part, "--tree", "-n", "prdo"), "prod")
}

func TestATreeIsAppliedWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	n := startWithEnvironments(t, func(s *node.Settings) { s.MaxImportConfigs = 3 })
	first := tree{"prod/A/a.json": "1", "prod/B/b": "1", "test/A/a.json": "1"}
	mustApplyTree(t, n, first.writeTo(t, t.TempDir()), "--source", "shop")
	mustPutConfig(t, n, "a.json", "9", "-n", "test", "-g", "A")
	first["test/A/a.json"] = "9"
	for cause, bad := range map[string]tree{
		"test/A: a.json is not valid json": {"test/A/a.json": "{"},
		"test/A: this would undo":          {"test/A/a.json": "2"},
		`did you mean "test"`:              {"tesst/A/a": "2"},
		"test/a b: invalid group":          {"test/a b/a": "2"},
		"blank":                            {"test/B/b": "\n"},
		"not UTF-8":                        {"test/B/b": "\xff"},
		"one namespace or group at a time": {"test/B/b": "1", "test/B/c": "1", "test/B/d": "1"},
	} {
		bad["prod/A/a.json"] = "2"
		requireRefusal(t, applyTree(t, n, bad.writeTo(t, t.TempDir()), "--source", "shop"), cause)
	}
	dir := tree{"prod/A/a.json": "2", "test/A/a.json": "2"}.writeTo(t, t.TempDir())
	requireRefusal(t, applyTree(t, n, dir, "--source", "pay", "--overwrite"), "shop/prod/A")
	require.Equal(t, 2, applyTree(t, n, dir, "--percent", "10").code)
	require.Equal(t, first, served(t, n))

	dryRun := func() *plan.Plan {
		return decode[ops.Planned](t, n, "config", "apply", dir, "--tree", "--overwrite", "--dry-run").Plan
	}
	stale := dryRun()
	require.Equal(t, plan.Totals{plan.Replace: 4}, stale.Totals)
	require.Equal(t, first, served(t, n))
	mustPutConfig(t, n, "a.json", "10", "-n", "test", "-g", "A")
	requireRefusal(t, applyTree(t, n, dir, "--overwrite", "--plan", stale.ID), "nothing was changed")
	mustApplyTree(t, n, dir, "--overwrite", "--plan", dryRun().ID)
	require.Equal(t, tree{"prod/A/a.json": "2", "prod/B/b": "1", "test/A/a.json": "2"}, served(t, n))
}

func TestATreePrunesOnlyWhatItApplied(t *testing.T) {
	t.Parallel()
	n := startWithEnvironments(t)
	mustApplyTree(t, n, tree{"prod/PAY/pay": "1"}.writeTo(t, t.TempDir()), "--source", "pay")
	mustPutConfig(t, n, "by-hand", "1", "-n", "prod", "-g", "A")
	mustApplyTree(t, n, tree{"prod/A/a": "1", "prod/A/b": "1", "prod/B/b": "1", "test/B/b": "1"}.writeTo(t, t.TempDir()), "--source", "shop")

	dir := tree{"prod/A/a": "1"}.writeTo(t, t.TempDir())
	requireRefusal(t, applyTree(t, n, dir, "--source", "shop", "--check"), "prod/B was applied from this tree")
	mustPutConfig(t, n, "b", "hotfix", "-n", "prod", "-g", "B")
	requireRefusal(t, applyTree(t, n, dir, "--source", "shop", "--prune"), "b (version 2")
	require.Contains(t, mustApplyTree(t, n, dir, "--source", "shop", "--prune", "--overwrite"), "prod/B/b deleted")

	// A namespace that the tree lacks may be on another branch.
	require.Equal(t, tree{"prod/A/a": "1", "prod/A/by-hand": "1", "prod/PAY/pay": "1", "test/B/b": "1"}, served(t, n))
	mustApplyTree(t, n, dir, "--source", "shop", "--check")
}

func TestTwoTreesWithOnePathDoNotPruneEachOther(t *testing.T) {
	t.Parallel()
	n := startWithEnvironments(t)
	workspace := tree{"prod/CART/a": "1"}.writeTo(t, t.TempDir())
	mustApplyTree(t, n, workspace, "--prune")
	require.NoError(t, os.Rename(filepath.Join(workspace, "prod/CART"), filepath.Join(workspace, "prod/PAY")))
	requireRefusal(t, applyTree(t, n, workspace, "--prune"), "pruning would delete a")
}

func TestLinksInATreeStayInIt(t *testing.T) {
	t.Parallel()
	n := startWithEnvironments(t)
	outside := tree{"G/secret": "hunter2"}.writeTo(t, t.TempDir())
	dir := tree{".shared/common": "1", ".git/config": "hunter2", "prod/A/a": "1"}.writeTo(t, t.TempDir())
	for _, c := range []struct{ link, target, cause string }{
		{"prod/A/x", filepath.Join(outside, "G/secret"), "is a link out of"},
		{"test", outside, "is a link out of"},
		{"prod/A/x", "../../.git/config", "into .git"},
		{"prod/A/x", "missing", "prod/A/x"},
	} {
		require.NoError(t, os.Symlink(c.target, filepath.Join(dir, c.link)))
		r := applyTree(t, n, dir, "--check")
		requireRefusal(t, r, c.cause)
		require.NotContains(t, r.out, "hunter2")
		require.NoError(t, os.Remove(filepath.Join(dir, c.link)))
	}
	require.NoError(t, os.Symlink("../../.shared/common", filepath.Join(dir, "prod/A/common")))
	require.NoError(t, os.Symlink("prod", filepath.Join(dir, "test")))
	mustApplyTree(t, n, dir)
	require.Equal(t, tree{"prod/A/a": "1", "prod/A/common": "1", "test/A/a": "1", "test/A/common": "1"}, served(t, n))
	succeed(t, n, "config", "pull", dir, "--tree")
	mustPutConfig(t, n, "a", "2", "-n", "test", "-g", "A")
	requireRefusal(t, against(t, n, "config", "pull", dir, "--tree", "--overwrite"), "could change other configs too")
	mustApplyTree(t, n, dir, "--check", "-n", "prod")
}

func TestPullingATreeLosesNoText(t *testing.T) {
	t.Parallel()
	n := startWithEnvironments(t)
	mustPutConfig(t, n, "a", "1", "-n", "prod", "-g", "A")
	mustPutConfig(t, n, "b", "1", "-n", "test", "-g", "A")
	succeed(t, n, "config", "apply", directoryOf(t, "theirs", "1"), "-n", "prod", "-g", "A", "--manifest", "pay.json")
	for cause, local := range map[string]tree{"--overwrite": {"test/A/b": "mine"}, "one file on macOS": {"test/a/b": "1"}, "not a file": {"test/A/b/c": "1"}} {
		dir := local.writeTo(t, t.TempDir())
		requireRefusal(t, against(t, n, "config", "pull", dir, "--tree"), cause)
		require.Equal(t, local, readTree(t, dir))
	}
	dir := tree{"test/A/b": "mine", "test/A/extra": "1"}.writeTo(t, t.TempDir())
	pulled := against(t, n, "config", "pull", dir, "--tree", "--overwrite")
	require.Contains(t, pulled.err, "extra is not in the release")
	require.Contains(t, pulled.err, "prod/A/theirs")
	require.Equal(t, tree{"prod/A/a": "1", "test/A/b": "1", "test/A/extra": "1"}, readTree(t, dir))

	mustPutConfig(t, n, "c", "1", "-n", "test", "-g", "a")
	requireRefusal(t, against(t, n, "config", "pull", t.TempDir(), "--tree"), "one file on macOS")
}

func TestNoNameFromTheServerLeadsOutOfTheTree(t *testing.T) {
	t.Parallel()
	answer := editor.PulledTree{}
	for _, key := range []config.Key{
		{Namespace: "prod", Group: "A", DataID: "a"}, {Namespace: "..", Group: "..", DataID: "a"}, {Namespace: ".git", Group: "hooks", DataID: "pre-push"},
		{Namespace: "prod", Group: "A", DataID: "x/../../../../a"}, {Namespace: "", Group: "A", DataID: "a"}, {Namespace: "prod", Group: "A", DataID: strings.Repeat("长", 100)},
	} {
		answer.Files = append(answer.Files, editor.TreeFile{Key: key, Content: "1"})
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(answer) }))
	defer server.Close()
	top := t.TempDir()
	r := rollcall(t, "", "config", "pull", filepath.Join(top, "x/y"), "--tree", "--server", server.URL)
	require.Equal(t, 5, strings.Count(r.err, "leaving out"), r.err)
	require.Equal(t, tree{"x/y/prod/A/a": "1"}, readTree(t, top))
}

func TestCheckNeedsOnlyTheRightToReadAndExitsOneOnDrift(t *testing.T) {
	ownHome(t)
	n := nodetest.Start(t, withAuth("on"))
	as := func(user string) {
		typed(t, n, user+"-secret", "login", "--username", strings.Replace(user, "admin", "nacos", 1))
	}
	as("admin")
	typed(t, n, "reader-secret", "user", "create", "reader")
	succeed(t, n, "role", "give", "readers", "reader")
	succeed(t, n, "role", "grant", "readers", "public:A:*", "r")
	mustPutConfig(t, n, "a.yaml", "limit: 1\n", "-g", "A")
	mustPutConfig(t, n, "b", "1", "-g", "A")
	mustPutConfig(t, n, "pay", "hunter2", "-g", "PAY")
	dir := t.TempDir()
	check := func(code int, printed string) {
		t.Helper()
		as("reader")
		before := served(t, n)
		for _, r := range []result{applyTree(t, n, dir, "--check"), against(t, n, "config", "apply", filepath.Join(dir, "public/A"), "-g", "A", "--check")} {
			require.Equal(t, code, r.code, r.err)
			require.Regexp(t, "^plan ", r.out)
			require.Contains(t, r.out+r.err, printed)
		}
		require.Equal(t, before, served(t, n))
		require.Equal(t, 1, applyTree(t, n, dir).code)
		as("admin")
	}
	as("reader")
	succeed(t, n, "config", "pull", dir, "--tree")
	require.Equal(t, tree{"public/A/a.yaml": "limit: 1\n", "public/A/b": "1"}, readTree(t, dir))
	refused := applyTree(t, n, tree{"public/PAY/pay": "1"}.writeTo(t, t.TempDir()), "--check")
	requireRefusal(t, refused, "PAY")
	require.Empty(t, refused.out)
	check(0, "the server has the configs")

	tree{"public/A/a.yaml": "limit: 2\n"}.writeTo(t, dir)
	check(1, "+limit: 2")
	mustApplyTree(t, n, dir)
	check(0, " unchanged")

	mustPutConfig(t, n, "b", "hotfix", "-g", "A")
	check(1, "-hotfix")
	check(1, "apply would be refused")
	succeed(t, n, "config", "pull", dir, "--tree", "-g", "A", "--overwrite")
	check(0, "the server has the configs")

	require.NoError(t, os.Remove(filepath.Join(dir, "public/A/b")))
	check(1, "stay in service")
}

func TestCopyKeepsWhatTheTargetHasUnlessAsked(t *testing.T) {
	t.Parallel()
	n := startWithEnvironments(t)
	state := tree{"test/A/db": "test-db", "test/A/same": "1", "test/B/new": "1", "prod/A/db": "prod-db", "prod/A/same": "1"}
	mustApplyTree(t, n, state.writeTo(t, t.TempDir()))
	copied := func(flags ...string) result {
		return against(t, n, append([]string{"config", "copy", "--from-namespace", "test", "-n", "prod"}, flags...)...)
	}
	dry := copied("--dry-run")
	require.Contains(t, dry.out, "1 to create, 1 skipped, 1 unchanged", dry.err)
	require.Contains(t, dry.out, "+test-db")
	requireRefusal(t, copied("--policy", "abort"), "nothing was copied")
	requireRefusal(t, copied("--plan", "0123"), "nothing was changed")
	requireRefusal(t, copied("nothing*"), "no config to copy")
	requireRefusal(t, copied("-n", "test"), "both the source and the target")
	requireRefusal(t, copied("-n", "prdo"), `did you mean "prod"`)
	requireRefusal(t, copied("--from-namespace", "tets"), `did you mean "test"`)
	require.Equal(t, state, served(t, n))

	done := copied("--plan", strings.TrimSuffix(strings.Fields(dry.out)[1], ":"))
	require.Zero(t, done.code, done.err)
	require.Contains(t, done.out, "prod/A/db differs")
	require.Contains(t, done.out, "--policy overwrite")
	state["prod/B/new"] = "1"
	require.Equal(t, state, served(t, n))
	requireRefusal(t, against(t, n, "config", "get", "manifest.json", "-n", "prod", "-g", "B"), "does not exist")

	require.Equal(t, "prod/A/db updated\n", copied("d*", "--policy", "overwrite").out)
	state["prod/A/db"] = "test-db"
	require.Equal(t, state, served(t, n))
}

func TestDeletedConfigsAreListedAndRestored(t *testing.T) {
	ownHome(t)
	n := nodetest.Start(t, withAuth("on"))
	typed(t, n, "admin-secret", "login")
	for i, group := range []string{"A", "A", "A", "PAY"} {
		mustPutConfig(t, n, fmt.Sprint("c", i), "1", "-g", group)
		succeed(t, n, "config", "delete", fmt.Sprint("c", i), "-g", group, "-m", "tidy up")
	}
	mustPutConfig(t, n, "never-served", "1", "-g", "A", "--percent", "10")
	succeed(t, n, "config", "rollout", "abort", "never-served", "-g", "A")
	succeed(t, n, "config", "restore", "c1", "-g", "A")
	require.Equal(t, "1", succeed(t, n, "config", "get", "c1", "-g", "A"))
	require.Regexp(t, `^GROUP.*\nPAY +c3 .* nacos .* tidy up\nA +c2 .*\nA +c0 .*\n$`, succeed(t, n, "config", "list", "--deleted", "-g", "*"))

	typed(t, n, "reader-secret", "user", "create", "reader")
	succeed(t, n, "role", "give", "readers", "reader")
	succeed(t, n, "role", "grant", "readers", "public:A:*", "r")
	reader := auth.Caller{Credentials: auth.Credentials{Username: "reader", Password: "reader-secret"}}
	page, err := ops.ListDeletedConfigs.Do(t.Context(), n.Ops(), reader, ops.DeletedListing{ConfigSelection: ops.ConfigSelection{Namespace: "public"}, Offset: 1, Limit: 1})
	require.NoError(t, err)
	require.Equal(t, 2, page.Total)
	require.Len(t, page.Configs, 1)
	require.Equal(t, "c0", page.Configs[0].DataID)
}
