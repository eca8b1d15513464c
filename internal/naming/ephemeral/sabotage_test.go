package ephemeral_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A sabotage replaces one expression of a source file. In code, that expression
// stands between « and », with enough around it to be found only once.
type sabotage struct{ name, file, code, broken, breach string }

var sabotages = []sabotage{
	{"a sign of life clears no doubt", "session.go", "if «s.doubted» {", "false", "converge"},
	{"a takeover outdates a deregistration", "endpoint.go", "«e.Registered» <= e.endpoint.ended().Beats", "e.Vouched", "no-ghost"},
	{"the journal is ignored", "exchange.go", "«down > eviction.HoldLimit»", "true", "no-false-empty"},
	{"no loss is common", "../eviction/weigh.go", "return «many» &&", "false", "no-mass-eviction"},
	{"third nodes pass nothing on", "../distro/exchange.go", "«!cursors[i].Linked»", "false", "no-false-empty"},
	{"silence is held for ever", "../eviction/guard.go", "case «l.Frozen»:", "l.Frozen || l.Cause == Mute", "no-dead-beside-live"},
	{"a hold has no limit", "../eviction/guard.go", "«l.For >= max(HoldLimit, l.Remove)»", "false", "every hold ends"},
	{"a frozen server passes for one that runs", "../eviction/answer.go", "«a == Accepted && control == Responded»", "false", "no-dead-beside-live"},
	{"a firewall's answer passes for the port's", "../eviction/answer.go", "«a.Shut() && control.Shut()»", "false", "no-false-empty"},
	{"no control is taken", "control.go", "«min(controlsPerTick, maxControls-len(cs.underWay))»", "0", "no-false-empty"},
	{"newcomers end no hold", "../eviction/guard.go", "&& «!l.Newcomers»", "true", "no-dead-beside-live"},
	{"the registry always doubts itself", "../eviction/weigh.go", "«l.Census.HearsFew()»", "true", "no-dead-beside-live"},
	{"a new firewall's refusal is believed", "../eviction/weigh.go", "&& «l.rejected()»", "false", "no-mass-eviction"},
	{"the dead wait as long as the displaced", "../eviction/guard.go", "«l.For >= l.deadAfter()»", "false", "no-dead-beside-live"},
}

// TestSabotage shows that the simulation can fail: it runs it on code that is
// broken on purpose, and expects the breach of a named promise.
func TestSabotage(t *testing.T) {
	binary := buildSabotaged(t)
	for _, s := range sabotages {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			simulation := exec.CommandContext(t.Context(), binary, "-test.run", "^TestSimulation$", "-test.failfast")
			simulation.Env = append(os.Environ(), "SABOTAGE="+s.name)
			out, err := simulation.CombinedOutput()
			require.Error(t, err, "the simulation did not notice")
			require.Regexp(t, `at [0-9hms.]+: .*`+s.breach, string(out))
		})
	}
}

// switchSource goes into each package that has a sabotage.
const switchSource = `package %s

import "os"

var chosenSabotage = os.Getenv("SABOTAGE")

func sabotaged[T any](name string, sound, broken T) T {
	if name == chosenSabotage {
		return broken
	}
	return sound
}
`

// buildSabotaged builds this package's tests once, with all sabotages behind a switch.
func buildSabotaged(t *testing.T) (binary string) {
	sources := map[string]string{}
	for _, s := range sabotages {
		path, err := filepath.Abs(s.file)
		require.NoError(t, err)
		if sources[path] == "" {
			source, err := os.ReadFile(path)
			require.NoError(t, err)
			sources[path] = string(source)
		}
		before, rest, _ := strings.Cut(s.code, "«")
		sound, after, _ := strings.Cut(rest, "»")
		require.Equal(t, 1, strings.Count(sources[path], before+sound+after), "%s must have %s once, for %q", s.file, s.code, s.name)
		switched := fmt.Sprintf("%ssabotaged(%q, %s, %s)%s", before, s.name, sound, s.broken, after)
		sources[path] = strings.Replace(sources[path], before+sound+after, switched, 1)
		sources[filepath.Join(filepath.Dir(path), "sabotaged.go")] = fmt.Sprintf(switchSource, filepath.Base(filepath.Dir(path)))
	}

	dir, replace := t.TempDir(), map[string]string{}
	for path, source := range sources {
		replace[path] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
		require.NoError(t, os.WriteFile(replace[path], []byte(source), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	require.NoError(t, err)
	overlayPath, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "sabotaged.exe")
	require.NoError(t, os.WriteFile(overlayPath, overlay, 0o600))
	out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", overlayPath, "-o", binary, ".").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return binary
}
