package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// shownLines is how much of each log a failed test prints.
const shownLines = 80

// A Log collects the output of a program over all of its runs. Its end is
// printed if the test fails.
type Log struct {
	t    testing.TB
	file *os.File
}

// NewLog returns an empty Log that is printed under name.
func NewLog(t testing.TB, name string) *Log {
	t.Helper()
	file, err := os.OpenFile(filepath.Join(t.TempDir(), "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(t, err)
	log := &Log{t: t, file: file}
	t.Cleanup(func() {
		_ = file.Close()
		if t.Failed() {
			lines := strings.Split(log.String(), "\n")
			t.Logf("end of the log of %s:\n%s", name, strings.Join(lines[max(0, len(lines)-shownLines):], "\n"))
		}
	})
	return log
}

// String returns all that has been logged so far.
func (l *Log) String() string {
	text, err := os.ReadFile(l.file.Name())
	require.NoError(l.t, err)
	return string(text)
}

// A Process is a running program. It is killed when its test ends, and also
// when the test binary itself dies.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}
}

// StartProcess starts cmd. Its standard error goes to log, and so does its
// standard output unless cmd has one.
func StartProcess(t testing.TB, cmd *exec.Cmd, log *Log) *Process {
	t.Helper()
	cmd.Stderr = log.file
	if cmd.Stdout == nil {
		cmd.Stdout = log.file
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, cmd.Start())
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Wait reports the exit code.
		close(p.exited)
	}()
	t.Cleanup(p.Kill)
	return p
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the process has not exited. A frozen one is running.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends sig and does not wait for its effect.
func (p *Process) Signal(sig syscall.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(sig))
}

// Wait waits for the process to end. It returns the exit code, or -1 if a
// signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s is still running after %v", p.cmd.Path, Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Kill is kill -9, and returns when the process is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process is gone already.
	<-p.exited
}

// Terminate sends SIGTERM and returns the exit code.
func (p *Process) Terminate() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Freeze stops the process from running. Its sockets stay open.
func (p *Process) Freeze() { p.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }
