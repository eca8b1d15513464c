package config_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

type listener struct {
	App, State, Error string
	Version, Running  int
	MaybeCancelled    bool
}

// awaitListeners waits until config status has rows that check accepts.
func awaitListeners(t *testing.T, node *harness.Node, check func([]listener) error) {
	t.Helper()
	harness.Eventually(t, "the status", func() error {
		var status struct{ Listeners []listener }
		result := node.TryRun("config", "status", dataID, "--json")
		if err := json.Unmarshal([]byte(result.Stdout), &status); err != nil || result.Code != 0 {
			return fmt.Errorf("exit %d: %s", result.Code, result.Stderr)
		}
		return check(status.Listeners)
	})
}

// applied checks that so many listeners have applied a version.
func applied(want, version int) func([]listener) error {
	return func(listeners []listener) error {
		rest := slices.DeleteFunc(slices.Clone(listeners), func(l listener) bool { return l.State == "applied" && l.Version == version })
		if got := len(listeners) - len(rest); got != want {
			return fmt.Errorf("%d have applied version %d; the rest: %+v", got, version, rest)
		}
		return nil
	}
}

// put writes the given version. An election may swallow the answer to a write
// that took effect, so the history decides whether to try again.
func put(t *testing.T, node *harness.Node, version int, content string, flags ...string) {
	t.Helper()
	harness.Eventually(t, "the publish", func() error {
		if node.TryRun("config", "get", dataID, "--at", fmt.Sprint(version)).Code == 0 {
			return nil
		}
		_, err := tryPut(node, content, flags...)
		return err
	})
}

func tryPut(node *harness.Node, content string, flags ...string) (string, error) {
	cmd := node.Command(append([]string{"config", "put", dataID}, flags...)...)
	cmd.Stdin = strings.NewReader(content)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return string(out), nil
}

// startJava runs the example as its README does, but compiled beforehand.
func startJava(t *testing.T, node *harness.Node) {
	t.Helper()
	dir, client := harness.BuildPath("config-report"), harness.Path("java", "rollcall-client")
	classpath := dir + ":" + filepath.Join(dir, "*")
	unlock := harness.Lock(t, "maven")
	defer unlock()
	harness.Build(t, "config-report", harness.Path("examples", "config-report"),
		[]string{"rm", "-rf", dir},
		harness.Maven("-f", client, "package", "dependency:copy-dependencies", "-DincludeScope=provided", "-Dmaven.test.skip", "-DoutputDirectory="+dir),
		[]string{"cp", filepath.Join(client, "target", "rollcall-client.jar"), dir},
		[]string{"javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", classpath, "-d", dir, "Limit.java"})
	args := harness.Java("-Duser.home="+harness.ScratchDir(t), "-cp", classpath, "Limit", node.Addr())
	harness.StartProcess(t, exec.Command(args[0], args[1:]...), harness.NewLog(t, "the Java example"))
}

func TestJavaReportsAppliedAndRejected(t *testing.T) {
	node := harness.StartNode(t)
	put(t, node, 1, "10")
	startJava(t, node)
	await := func(want listener) {
		t.Helper()
		awaitListeners(t, node, func(got []listener) error {
			return harness.Same([]string{fmt.Sprint(got)}, []string{fmt.Sprint([]listener{want})})
		})
	}
	await(listener{App: "shop", State: "applied", Version: 1, Running: 1})
	put(t, node, 2, "ten")
	rejected := listener{App: "shop", State: "rejected", Version: 2, Running: 1, Error: "the limit is not a number"}
	await(rejected)
	node.Restart()
	await(rejected)
	put(t, node, 3, "20")
	await(listener{App: "shop", State: "applied", Version: 3, Running: 3})
}

func TestStatusNamesExactlyTheStuckListeners(t *testing.T) {
	cluster := harness.StartCluster(t, 3)
	put(t, cluster[0], 1, "10")
	startJava(t, cluster[1])
	apps := startFleet(t, cluster, 199, 30)
	awaitListeners(t, cluster[2], applied(200, 1))
	cluster[0].Run("config", "status", dataID, "--wait", "1m")

	var stuck []string
	for _, i := range []int{3, 4, 50, 51, 52} {
		apps[i].stick()
		stuck = append(stuck, apps[i].name)
	}
	put(t, cluster[1], 2, "20")
	awaitListeners(t, cluster[2], applied(195, 2))
	harness.Eventually(t, "the stuck listeners", func() error {
		result := cluster[0].TryRun("config", "status", dataID, "--wait", "1s")
		require.Equal(t, 1, result.Code)
		var named, cancelled []string
		for line := range strings.Lines(result.Stdout) {
			if words := strings.Fields(line); words[0] != dataID && words[0] != "CLIENT" {
				named = append(named, words[1])
			}
			if strings.Contains(line, "may have been cancelled") {
				cancelled = append(cancelled, strings.Fields(line)[1])
			}
		}
		if err := harness.Same(named, stuck); err != nil {
			return err
		}
		return harness.Same(cancelled, stuck[:2])
	})

	cluster[2].Kill()
	require.Contains(t, cluster[0].TryRun("config", "status", dataID, "--wait", "0s").Stderr, "no answer from "+cluster[2].Addr())
}

func TestABadRolloutStopsAndAGoodOneFinishes(t *testing.T) {
	cluster := harness.StartCluster(t, 3)
	put(t, cluster[0], 1, "10")
	apps := startFleet(t, cluster, 40, 20)
	awaitListeners(t, cluster[0], applied(40, 1))

	preview, err := tryPut(cluster[1], "bad", "--steps", "5,25,100", "--dry-run")
	require.NoError(t, err)
	require.Contains(t, preview, "2 of 40 listeners match")
	put(t, cluster[1], 2, "bad", "--steps", "5,25,100", "--soak", "1ms", "--window", "1h")
	result := cluster[2].TryRun("config", "rollout", "show", dataID, "--wait", "5m")
	require.Equal(t, 1, result.Code)
	require.Regexp(t, `(?s)aborted.*rejected limit`, result.Stdout)
	awaitListeners(t, cluster[0], applied(40, 1))
	for _, a := range apps {
		if slices.Contains(a.history(), "bad") {
			require.Contains(t, preview, a.name, "it is not of the first step")
		}
	}

	put(t, cluster[1], 3, "20", "--steps", "5,25,100", "--soak", "1ms", "--window", "1h")
	cluster[2].Run("config", "rollout", "show", dataID, "--wait", "5m")
	awaitListeners(t, cluster[0], applied(40, 3))
}
