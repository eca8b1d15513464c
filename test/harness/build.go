package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Path returns the absolute path of a file of the repository.
func Path(elem ...string) string {
	_, self, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(self), "..", "..", filepath.Join(elem...))
}

// BuildPath returns a path in test/.build, where suites keep what they build
// and install from one run to the next.
func BuildPath(elem ...string) string {
	return Path("test", ".build", filepath.Join(elem...))
}

// Lock takes a lock that parallel tests and other suites see too.
func Lock(t testing.TB, name string) (unlock func()) {
	t.Helper()
	require.NoError(t, os.MkdirAll(BuildPath(), 0o750))
	file, err := os.Create(BuildPath(name + ".lock"))
	require.NoError(t, err)
	require.NoError(t, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	return func() { _ = file.Close() }
}

// built holds the names that Build has finished in this process.
var built sync.Map

// Build runs steps in dir, once in this process for each name.
func Build(t testing.TB, name, dir string, steps ...[]string) {
	t.Helper()
	defer Lock(t, name)()
	if _, done := built.Load(name); done {
		return
	}
	for _, step := range steps {
		cmd := exec.CommandContext(t.Context(), step[0], step[1:]...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "building %s: %v\n%s", name, step, out)
	}
	built.Store(name, true)
}

// Binary returns the path of the rollcall under test: ROLLCALL_BIN if that is
// set, and otherwise a build of this checkout.
func Binary(t testing.TB) string {
	t.Helper()
	if bin := os.Getenv("ROLLCALL_BIN"); bin != "" {
		return bin
	}
	bin := BuildPath("rollcall")
	Build(t, "rollcall", Path(), []string{"go", "build", "-o", bin, "./cmd/rollcall"})
	return bin
}
