// Package deploy checks what an operator installs: the README's commands, the
// release archive, and the files under deploy/. It needs Linux and root.
package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// run requires a command to succeed in dir, and returns its standard output.
func run(t *testing.T, dir string, line ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), line[0], line[1:]...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%v\n%s%s", line, out, &stderr)
	return string(out)
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
}

// cloneLine clones the last commit into dir.
func cloneLine(dir string) []string {
	return []string{"git", "-c", "advice.detachedHead=false", "clone", "--quiet", "file://" + harness.Path(), dir}
}

// released returns the directory of an unpacked release archive for this machine.
func released(t *testing.T) string {
	t.Helper()
	dir := harness.BuildPath("release")
	harness.Build(t, "release", harness.Path(),
		[]string{"rm", "-rf", dir},
		cloneLine(filepath.Join(dir, "clone")),
		[]string{"go", "run", "-C", filepath.Join(dir, "clone"), "./deploy/release", "--out", dir, "linux/" + runtime.GOARCH},
		[]string{"sh", "-ec", `cd "$0"; rm -rf clone; sha256sum --check SHA256SUMS; tar xzf rollcall_*.tar.gz; mv rollcall_*/ unpacked`, dir},
	)
	return filepath.Join(dir, "unpacked")
}
