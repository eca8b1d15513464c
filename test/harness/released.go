package harness

import (
	"os"
	"testing"
)

// releasedCommit is the version that clusters are upgraded from.
const releasedCommit = "349c486"

// Released returns the path of the released rollcall, built from the repository's
// history. A shallow clone needs `git fetch --unshallow` for that.
func Released(t testing.TB) string {
	t.Helper()
	bin := BuildPath("rollcall-" + releasedCommit)
	if _, err := os.Stat(bin); err == nil {
		return bin
	}
	source := t.TempDir()
	Build(t, "released", source,
		[]string{"git", "-C", Path(), "archive", "--output", source + "/source.tar", releasedCommit},
		[]string{"tar", "-xf", "source.tar"},
		[]string{"go", "build", "-o", bin + ".new", "./cmd/rollcall"},
		[]string{"mv", bin + ".new", bin})
	return bin
}

// FetchReleased downloads the modules that Released needs, for a suite that is Confined. The checkout has dropped some.
func FetchReleased() error {
	if _, err := os.Stat(BuildPath("rollcall-" + releasedCommit)); err == nil {
		return nil
	}
	source, err := os.MkdirTemp("", "rollcall-released-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(source)
	if err := Exec("git", "-C", Path(), "archive", "--output", source+"/source.tar", releasedCommit); err != nil {
		return err
	}
	if err := Exec("tar", "-C", source, "-xf", source+"/source.tar"); err != nil {
		return err
	}
	return Exec("go", "-C", source, "list", "-deps", "./cmd/rollcall")
}
