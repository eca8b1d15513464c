package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
)

// confined marks the run of the suite that is inside its namespaces.
const confined = "ROLLCALL_TEST_CONFINED"

// Confined is a TestMain that runs the suite again in network and mount namespaces
// of its own. There is no route out of them, and they vanish with all that the tests set up.
// The fetches run first, outside.
func Confined(m *testing.M, fetches ...func() error) {
	step := func() error { return confine(fetches) }
	if os.Getenv(confined) != "" {
		step = furnish
	}
	if err := step(); err != nil {
		fmt.Fprintln(os.Stderr, "confined suite:", err)
		os.Exit(1)
	}
	if os.Getenv(confined) != "" {
		m.Run()
	}
}

func confine(fetches []func() error) error {
	for _, fetch := range fetches {
		if err := fetch(); err != nil {
			return err
		}
	}
	if os.Getenv("ROLLCALL_BIN") == "" { // Modules cannot be fetched from inside.
		if err := Exec("go", "-C", Path(), "list", "-deps", "./cmd/rollcall"); err != nil {
			return err
		}
	}
	runtime.LockOSThread() // Pdeathsig follows the thread.
	suite := exec.CommandContext(context.Background(), "/proc/self/exe", os.Args[1:]...)
	suite.Env = append(os.Environ(), confined+"=1")
	suite.Stdout, suite.Stderr = os.Stdout, os.Stderr
	suite.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := suite.Start(); err != nil {
		return fmt.Errorf("making namespaces takes root: %w", err)
	}
	return suite.Wait()
}

func furnish() error {
	if err := os.MkdirAll("/run/netns", 0o750); err != nil {
		return err
	}
	if err := syscall.Mount("tmpfs", "/run/netns", "tmpfs", 0, ""); err != nil {
		return err
	}
	return Exec("ip", "link", "set", "lo", "up")
}

// Exec runs a program to its end. An error has its output.
func Exec(line ...string) error {
	if out, err := exec.CommandContext(context.Background(), line[0], line[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w: %s", line, err, out)
	}
	return nil
}
