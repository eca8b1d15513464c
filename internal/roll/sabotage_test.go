//go:build long

package roll_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestSabotage shows that the simulation can fail: it runs it on code that is
// broken on purpose, and expects the breach of a named promise.
func TestSabotage(t *testing.T) {
	for _, c := range []struct{ name, file, sound, broken, breach string }{
		{"a sign of life clears no doubt", "session.go", "	if s.doubted {", "	if false {", "converge"},
		{"a takeover outdates a deregistration", "site.go", "e.Registered <= e.site.ended.Beats", "e.Vouched <= e.site.ended.Beats", "no-ghost"},
		{"the journal is ignored", "exchange.go", "down > liveness.HoldLimit", "down > -liveness.HoldLimit", "no-false-empty"},
		{"no loss is common", "../liveness/census.go", "return many &&", "return false && many &&", "no-mass-eviction"},
		{"third nodes pass nothing on", "../distro/exchange.go", "(t == r.own || !cursors[i].Linked)", "t == r.own", "no-false-empty"},
		{"silence is held for ever", "../liveness/guard.go", "case l.Frozen:", "case l.Frozen || l.Cause == Mute:", "every hold ends"},
	} {
		t.Run(c.name, func(t *testing.T) {
			path, err := filepath.Abs(c.file)
			require.NoError(t, err)
			source, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Contains(t, string(source), c.sound)

			broken, overlay := filepath.Join(t.TempDir(), "broken.go"), filepath.Join(t.TempDir(), "overlay.json")
			require.NoError(t, os.WriteFile(broken, []byte(strings.Replace(string(source), c.sound, c.broken, 1)), 0o600))
			replace, err := json.Marshal(map[string]any{"Replace": map[string]string{path: broken}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(overlay, replace, 0o600))

			out, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-run", "Simulation", "-failfast", "-parallel", "1", ".").CombinedOutput()
			require.Error(t, err)
			require.Regexp(t, `at [0-9hms.]+: .*`+c.breach, string(out))
		})
	}
}
