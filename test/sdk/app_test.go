package sdk_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// settings is what an application is started with.
type settings struct {
	servers            []string
	username, password string
	ca                 string
	tag                string
}

// An app is a running driver: one application on one SDK.
type app struct {
	*harness.Process

	t       testing.TB
	name    string
	stdin   io.Writer
	replies chan string

	mu   sync.Mutex
	told map[string][][]string // By "config DATA_ID" or "instances SERVICE", oldest first.
}

// starting bounds how many applications start at once. SDKs give a call three
// seconds, which a JVM may not get on a machine full of others that are starting.
var starting = make(chan struct{}, runtime.NumCPU())

// start returns an application that is connected and logged in. SDKs do both in
// the background, and fail the calls that come before.
func (s sdk) start(t testing.TB, with settings) *app {
	t.Helper()
	s.build(t)
	starting <- struct{}{}
	defer func() { <-starting }()
	a := s.launch(t, with)
	a.retry("publish", "warm-up", "x")
	a.retry("subscribe", "warm-up")
	return a
}

func (s sdk) launch(t testing.TB, with settings) *app {
	t.Helper()
	line := s.build(t)
	cmd := exec.CommandContext(t.Context(), line[0], line[1:]...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(),
		"DRIVER_SERVERS="+strings.Join(with.servers, ","),
		"DRIVER_USERNAME="+with.username, "DRIVER_PASSWORD="+with.password,
		"DRIVER_CA="+with.ca, "DRIVER_TAG="+with.tag)
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	a := &app{t: t, name: s.name, stdin: stdin, replies: make(chan string, 1), told: map[string][][]string{}}
	a.Process = harness.StartProcess(t, cmd, harness.NewLog(t, s.name))
	go a.read(stdout)
	require.Equal(t, "ready", a.reply("its start", harness.StartPatience))
	return a
}

func (a *app) read(stdout io.Reader) {
	defer close(a.replies)
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		words := strings.Fields(lines.Text())
		switch words[0] {
		case "config", "instances":
			key := words[0] + " " + words[1]
			a.mu.Lock()
			a.told[key] = append(a.told[key], words[2:])
			a.mu.Unlock()
		default:
			a.replies <- lines.Text()
		}
	}
}

// try sends a command and returns the value of its answer, or the SDK's error.
func (a *app) try(words ...string) (string, error) {
	a.t.Helper()
	_, err := fmt.Fprintln(a.stdin, strings.Join(words, " "))
	require.NoError(a.t, err)
	reply := a.reply(fmt.Sprint(words), harness.Patience)
	if value, ok := strings.CutPrefix(reply, "ok"); ok {
		return strings.TrimSpace(value), nil
	}
	return "", fmt.Errorf("%s: %v: %s", a.name, words, reply)
}

func (a *app) reply(to string, patience time.Duration) string {
	a.t.Helper()
	select {
	case reply, running := <-a.replies:
		require.True(a.t, running, "%s exited during %s", a.name, to)
		return reply
	case <-time.After(patience):
		a.t.Fatalf("%s did not finish %s", a.name, to)
		return ""
	}
}

// do is try for a command that must succeed.
func (a *app) do(words ...string) string {
	a.t.Helper()
	value, err := a.try(words...)
	require.NoError(a.t, err)
	return value
}

// retry repeats a command until it succeeds.
func (a *app) retry(words ...string) {
	a.t.Helper()
	harness.Eventually(a.t, "a command to succeed", func() error {
		_, err := a.try(words...)
		return err
	})
}

func (a *app) register(service string, p *harness.Provider) {
	a.t.Helper()
	a.do("register", service, p.IP, strconv.Itoa(p.Port))
}

func (a *app) deregister(service string, p *harness.Provider) {
	a.t.Helper()
	a.do("deregister", service, p.IP, strconv.Itoa(p.Port))
}

// history returns all that a listener has been told, oldest first.
func (a *app) history(kind, name string) [][]string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.told[kind+" "+name])
}

func (a *app) await(kind, name string, want []string) {
	a.t.Helper()
	harness.Eventually(a.t, a.name+" to be told the "+kind+" of "+name, func() error {
		told := a.history(kind, name)
		if len(told) == 0 {
			return fmt.Errorf("got nothing, want %v", want)
		}
		return harness.Same(told[len(told)-1], want)
	})
}

// hears waits until the listener's latest content is this one.
func (a *app) hears(dataID, content string) {
	a.t.Helper()
	a.await("config", dataID, []string{content})
}

// sees waits until the subscriber's latest list is these providers.
func (a *app) sees(service string, providers ...*harness.Provider) {
	a.t.Helper()
	a.await("instances", service, harness.Addrs(providers))
}

// watch runs during, and returns all that a listener was told in that time.
func (a *app) watch(kind, name string, during func()) [][]string {
	before := len(a.history(kind, name))
	during()
	return a.history(kind, name)[before:]
}
