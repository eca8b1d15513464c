package cli_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestEveryConfigCommandAppliesItsPlanAndRefusesAStaleOne(t *testing.T) {
	n := nodetest.Start(t)
	dir, zip := directoryOf(t, "cart", "applied"), filepath.Join(t.TempDir(), "export.zip")
	mustPutConfig(t, n, "cart", "first")
	succeed(t, n, "config", "export", zip)
	put := []string{"put", "cart", filepath.Join(dir, "cart")}
	stage := []string{"restore", "cart", "1"}
	for i, command := range [][]string{
		put, {"restore", "cart", "1"}, {"apply", dir, "--overwrite"}, {"import", zip, "--policy", "overwrite"}, {"delete", "cart"}, put,
		slices.Concat(stage, []string{"--percent", "10"}), {"rollout", "widen", "cart", "--percent", "50"}, {"rollout", "abort", "cart"},
		slices.Concat(stage, []string{"--steps", "10"}), {"rollout", "pause", "cart"}, {"rollout", "resume", "cart"}, {"rollout", "promote", "cart"},
	} {
		with := func(flags ...string) []string { return slices.Concat([]string{"config"}, command, flags) }
		planID := func() string {
			found := regexp.MustCompile(`--plan (\w+)`).FindStringSubmatch(succeed(t, n, with("--dry-run", "--show-secrets")...))
			require.NotNil(t, found, command)
			return found[1]
		}
		shown := planID()
		require.Equal(t, shown, planID(), command)
		response, err := http.PostForm(n.URL()+"/nacos/v1/cs/configs", map[string][]string{"dataId": {"cart"}, "group": {"DEFAULT_GROUP"}, "tag": {"blue"}, "content": {string(rune('a' + i))}})
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		requireRefusal(t, against(t, n, with("--plan", shown)...), "nothing was changed")
		succeed(t, n, with("--plan", planID())...)
	}
	require.Equal(t, "first", succeed(t, n, "config", "get", "cart"))
}

func TestPrintedDiffsMaskSecretsUnlessAsked(t *testing.T) {
	n := nodetest.Start(t)
	const before, after = "shop:\n  limit: 1\npassword: hunter1\n", "shop:\n  limit: many\npassword: hunter2\n"
	mustPutConfig(t, n, "cart.yaml", before)
	shown := mustPutConfig(t, n, "cart.yaml", after, "--description", "the\x1bcart", "--dry-run")
	require.Regexp(t, `^plan \w+: 1 to replace
replace   config public/DEFAULT_GROUP/cart.yaml \(now version 1 by 127.0.0.1\)
  description: "" -> "the\\x1bcart"
  key shop.limit changes from number to text
`, shown)
	require.NotContains(t, shown+mustPutConfig(t, n, "cart.yaml", after, "--json"), "hunter")
	require.NotContains(t, succeed(t, n, "config", "diff", "cart.yaml"), "hunter")
	require.Contains(t, succeed(t, n, "config", "diff", "cart.yaml", "--show-secrets"), "+password: hunter2")
	require.Equal(t, after, succeed(t, n, "config", "get", "cart.yaml"))
}

func TestADeletionAnswers204UnlessItsPlanIsAskedFor(t *testing.T) {
	n := nodetest.Start(t)
	mustPutConfig(t, n, "cart", "1")
	var statuses []int
	for _, query := range []string{"&dryRun=true", "&plan=other", "", ""} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodDelete, n.URL()+"/api/v1/config?dataId=cart"+query, nil)
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		statuses = append(statuses, response.StatusCode)
	}
	require.Equal(t, []int{http.StatusOK, http.StatusConflict, http.StatusNoContent, http.StatusNotFound}, statuses)
}

func TestADryRunSaysThatAnOldNodeHasNoPlan(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"dryRun": true, "changes": [{"dataId": "cart", "op": "updated", "version": 2, "diff": "+password: hunter2"}]}`)
	}))
	defer server.Close()
	r := rollcall(t, "password: hunter2", "config", "put", "cart", "--dry-run", "--server", server.URL)
	require.Equal(t, "cart would be updated as version 2\n", r.out)
	require.Contains(t, r.err, "earlier version")
}
