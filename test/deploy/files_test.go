package deploy

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/rollcall-registry/rollcall/test/harness"
)

func TestTheComposeFileFormsACluster(t *testing.T) {
	t.Parallel()
	const password = "a password for this test"
	render := []string{"docker-compose", "--file", harness.Path("deploy", "compose.yaml"), "config"}
	require.Error(t, exec.Command(render[0], render[1:]...).Run(), "the secrets have no default")
	var compose struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
			Ports       []map[string]any
		}
	}
	secrets := []string{"env", "ROLLCALL_CLUSTER_SECRET=a secret for this test", "ROLLCALL_ADMIN_PASSWORD=" + password, "ROLLCALL_DATA_KEY=" + strings.Repeat("key", 11)}
	require.NoError(t, yaml.Unmarshal([]byte(run(t, "", append(secrets, render...)...)), &compose))
	var all []*container
	for name, service := range compose.Services {
		published := func(i int) int {
			port, err := strconv.Atoi(fmt.Sprint(service.Ports[i]["published"]))
			require.NoError(t, err)
			return port
		}
		require.Equal(t, published(0)+1000, published(1))
		c := newContainer(t, name)
		c.args = service.Command
		for name, value := range service.Environment {
			c.env = append(c.env, name+"="+value)
		}
		all = append(all, c)
	}
	startAll(all...)
	all[0].awaitMembers(password, 3)
	all[0].awaitBackup()
	require.Contains(t, all[0].await(password, "", "cluster", "status"), "sealed:")
}

func TestTheSystemdUnit(t *testing.T) {
	t.Parallel()
	unit, path := read(t, harness.Path("deploy", "systemd", "rollcall.service")), filepath.Join(t.TempDir(), "rollcall.service")
	write(t, path, strings.ReplaceAll(unit, "/usr/local/bin/rollcall", harness.Binary(t)))
	out, err := exec.Command("systemd-analyze", "verify", path).CombinedOutput()
	require.NoError(t, err, string(out))
	require.NotContains(t, string(out), "rollcall.service")

	setting := func(name string) []string {
		return strings.Fields(regexp.MustCompile(`(?m)^` + name + `=(.*)`).FindStringSubmatch(unit)[1])
	}
	c := newContainer(t, "machine")
	c.args, c.env = setting("ExecStart")[1:], append(setting("Environment"), "PATH=/usr/bin", "ROLLCALL_LISTEN=0.0.0.0:8848")
	startAll(c)
	c.awaitBackup()
	require.Zero(t, c.Terminate())

	// Go ends a process on this signal as it does on a panic, and with the code of wrong settings.
	startAll(c)
	c.await("", "", "doctor", "--only-ready")
	c.Signal(syscall.SIGABRT)
	require.NotRegexp(t, `(?m)^(RestartPreventExitStatus|SuccessExitStatus)=.*\b`+strconv.Itoa(c.Wait())+`\b`, unit)
	require.Equal(t, []string{"always"}, setting("Restart"))
	require.Equal(t, []string{"0"}, setting("StartLimitIntervalSec"))
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	dir := harness.Path("deploy", "monitoring")
	run(t, dir, "promtool", "check", "rules", "alerts.yaml")
	run(t, dir, "promtool", "test", "rules", "alerts_test.yaml", "alerts_days_test.yaml")
	cases := read(t, filepath.Join(dir, "alerts_test.yaml")) + read(t, filepath.Join(dir, "alerts_days_test.yaml"))
	for _, alert := range regexp.MustCompile(`alert: Rollcall(\w+)`).FindAllStringSubmatch(read(t, filepath.Join(dir, "alerts.yaml")), -1) {
		require.Contains(t, cases, `"Rollcall`+alert[1]+`"`)
		require.Contains(t, read(t, harness.Path("docs", "monitoring.md")), "`"+alert[1]+"`")
	}
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, harness.Path("deploy", "monitoring", "dashboard.json"))), &dashboard))
	rules, count := "groups:\n- name: dashboard\n  rules:\n", 0
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			count++
			rules += fmt.Sprintf("  - { record: query%d, expr: %q }\n", count, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	require.Positive(t, count)
	path := filepath.Join(t.TempDir(), "rules.yaml")
	write(t, path, rules)
	require.Contains(t, run(t, "", "promtool", "check", "rules", path), fmt.Sprint(count, " rules found"))
}

func TestCompletionInEachShell(t *testing.T) {
	t.Parallel()
	// Bash and zsh complete only at a terminal, so their function is called as they would call it.
	for shell, script := range map[string]string{
		"bash": `source <(rollcall completion bash); COMP_WORDS=(rollcall cluster reb) COMP_CWORD=2; _rollcall rollcall; echo "${COMPREPLY[@]}"`,
		"zsh": `autoload compinit; compinit -D -u; source <(rollcall completion zsh); compadd() { print ${(P)2} }
			words=(rollcall cluster reb) CURRENT=3; $_comps[rollcall]`,
		"fish": `rollcall completion fish | source; complete -C 'rollcall cluster reb'`,
	} {
		out := run(t, "", "env", "HOME="+harness.ScratchDir(t), "PATH="+released(t)+":/usr/bin:/bin", shell, "-c", script)
		require.Equal(t, "rebalance\n", out, shell)
	}
}
