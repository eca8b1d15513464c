package cli_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestThePipelineExampleChecksAndApplies(t *testing.T) {
	ownHome(t)
	n, checkout := nodetest.Start(t, withAuth("on")), t.TempDir()
	require.NoError(t, os.CopyFS(checkout, os.DirFS("../../examples/pipeline")))
	t.Chdir(checkout)
	files := readTree(t, checkout)
	t.Setenv("ROLLCALL_SERVER", n.URL())
	t.Setenv("GITHUB_SHA", "4e1243b")
	run := func(line string) result {
		words := strings.Fields(os.ExpandEnv(strings.NewReplacer(`"`, "", "'", "").Replace(line)))
		require.Equal(t, "rollcall", words[0])
		return rollcall(t, words[len(words)-1]+"-secret\n", words[1:]...)
	}
	typed(t, n, "admin-secret", "login")
	for line := range strings.Lines(files["README.md"]) {
		if strings.HasPrefix(line, "rollcall ") {
			r := run(line)
			require.Zero(t, r.code, "%s: %s", line, r.err)
		}
	}
	succeed(t, n, "logout")

	var workflow struct {
		Jobs map[string]struct {
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(files["configs.yml"]), &workflow))
	// job runs the command of one job as the user of another.
	job := func(name, as string) result {
		user := workflow.Jobs[as].Steps[1].Env["ROLLCALL_USERNAME"]
		t.Setenv("ROLLCALL_USERNAME", user)
		t.Setenv("ROLLCALL_PASSWORD", user+"-secret")
		return run(workflow.Jobs[name].Steps[1].Run)
	}
	for _, want := range []string{"+  database: prod-db:3306", "+  limit: 60"} {
		checked := job("check", "check")
		requireRefusal(t, checked, "the server differs")
		require.Contains(t, checked.out, want)
		requireRefusal(t, job("apply", "check"), "ci-check")
		applied := job("apply", "apply")
		require.Zero(t, applied.code, applied.err)
		require.Zero(t, job("check", "check").code)
		tree{"configs/prod/SHOP/cart.yaml": strings.Replace(files["configs/prod/SHOP/cart.yaml"], "50", "60", 1)}.writeTo(t, checkout)
	}
	require.Contains(t, succeed(t, n, "config", "history", "cart.yaml", "-n", "prod", "-g", "SHOP"), "4e1243b")
}
