package harness

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The ports of every node.
const (
	HTTPPort = 8848
	GRPCPort = HTTPPort + 1000
	PeerPort = HTTPPort + 1001
)

// The administrator of a node that was started WithAuth.
const (
	AdminUser     = "nacos"
	AdminPassword = "a-password-for-tests"
)

// A Node is one `rollcall serve` with its address and data directory, which
// outlast its runs. A test may change the exported fields between runs.
type Node struct {
	*Process // The latest run: Kill, Freeze, Thaw and so on.

	IP      string
	DataDir string
	Args    []string // Flags of serve, besides --listen and --data-dir.
	Env     []string // For serve and for commands.
	Binary  string   // If set, it takes the place of the one under test.
	Wrapper []string // What to run them under, such as `ip netns exec NAME`.
	Log     *Log
	Client  *http.Client // For the calls of http.go.

	t      testing.TB
	scheme string
	auth   bool
	home   string
}

// An Option sets up a Node before its first run.
type Option func(*Node)

// WithArgs adds flags of serve.
func WithArgs(args ...string) Option {
	return func(n *Node) { n.Args = append(n.Args, args...) }
}

// WithAuth turns auth on. Its HTTP helpers and commands then act as AdminUser.
func WithAuth() Option {
	return func(n *Node) {
		n.auth = true
		n.Args = append(n.Args, "--auth", "on")
		n.Env = append(n.Env, "ROLLCALL_ADMIN_PASSWORD="+AdminPassword)
	}
}

// NewNode returns a Node that has not been started.
func NewNode(t testing.TB, options ...Option) *Node {
	t.Helper()
	home := t.TempDir()
	n := &Node{
		IP:      IP(),
		DataDir: filepath.Join(home, "data"),
		// A kept connection would be dead after each restart.
		Client: &http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}},
		t:      t,
		scheme: "http",
		home:   home,
	}
	for _, option := range options {
		option(n)
	}
	n.Log = NewLog(t, "node "+n.IP)
	return n
}

// StartNode returns a lone Node that is ready.
func StartNode(t testing.TB, options ...Option) *Node {
	t.Helper()
	n := NewNode(t, options...)
	n.Start()
	return n
}

// Addr returns the HTTP address, which is the one that SDKs are given.
func (n *Node) Addr() string { return fmt.Sprintf("%s:%d", n.IP, HTTPPort) }

// URL returns the address as --server takes it.
func (n *Node) URL() string { return n.scheme + "://" + n.Addr() }

// Launch starts a run and does not wait for it.
func (n *Node) Launch() {
	n.t.Helper()
	args := append([]string{"serve", "--listen", n.Addr(), "--data-dir", n.DataDir}, n.Args...)
	// The run must outlive the test's context, for clean-ups that still call it.
	n.Process = StartProcess(n.t, n.command(context.WithoutCancel(n.t.Context()), args), n.Log)
}

// Start starts a run and waits until it is ready.
func (n *Node) Start() {
	n.t.Helper()
	n.Launch()
	n.WaitReady()
}

// Ready returns nil if the readiness check passes.
func (n *Node) Ready() error {
	_, err := n.ok(http.MethodGet, "/nacos/v1/console/health/readiness", nil)
	return err
}

// WaitReady waits for Ready, and fails at once if the node exits.
func (n *Node) WaitReady() {
	n.t.Helper()
	Eventually(n.t, n.IP+" to be ready", func() error {
		require.True(n.t, n.Running(), "node %s exited", n.IP)
		return n.Ready()
	})
}

// Stop sends SIGTERM and requires a clean exit.
func (n *Node) Stop() {
	n.t.Helper()
	require.Zero(n.t, n.Terminate(), "exit code of node %s after SIGTERM", n.IP)
}

// Restart is Kill, then Start.
func (n *Node) Restart() {
	n.t.Helper()
	n.Kill()
	n.Start()
}

// A Result is what a command left behind.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Command returns a rollcall command that is aimed at this node, for a test
// that gives it input or runs it in the background.
func (n *Node) Command(args ...string) *exec.Cmd {
	cmd := n.command(n.t.Context(), args)
	cmd.Env = append(cmd.Env, "ROLLCALL_SERVER="+n.URL())
	if n.auth {
		// In front, so that Env can name another user.
		cmd.Env = append([]string{"ROLLCALL_USERNAME=" + AdminUser, "ROLLCALL_PASSWORD=" + AdminPassword}, cmd.Env...)
	}
	return cmd
}

// TryRun runs a rollcall command against this node, whatever comes of it.
func (n *Node) TryRun(args ...string) Result {
	n.t.Helper()
	var stdout, stderr strings.Builder
	cmd := n.Command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	require.NotNil(n.t, cmd.ProcessState, "rollcall %v: %v", args, err)
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// Run runs a rollcall command that must succeed, and returns its output.
func (n *Node) Run(args ...string) string {
	n.t.Helper()
	result := n.TryRun(args...)
	require.Zero(n.t, result.Code, "rollcall %v:\n%s%s", args, result.Stdout, result.Stderr)
	return result.Stdout
}

// command shuts out the settings and saved logins of whoever runs the tests.
func (n *Node) command(ctx context.Context, args []string) *exec.Cmd {
	binary := n.Binary
	if binary == "" {
		binary = Binary(n.t)
	}
	line := slices.Concat(n.Wrapper, []string{binary}, args)
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + n.home}, n.Env...)
	return cmd
}

// A Cluster is the nodes that name each other in --peers.
type Cluster []*Node

// NewCluster returns a Cluster that has not been started.
func NewCluster(t testing.TB, size int, options ...Option) Cluster {
	t.Helper()
	c := make(Cluster, size)
	for i := range c {
		c[i] = NewNode(t, options...)
	}
	secret := rand.Text() + rand.Text()
	for _, n := range c {
		n.Args = append(n.Args, "--peers", strings.Join(c.Addrs(), ","))
		n.Env = append(n.Env, "ROLLCALL_CLUSTER_SECRET="+secret)
	}
	return c
}

// StartCluster returns a Cluster whose nodes are all ready.
func StartCluster(t testing.TB, size int, options ...Option) Cluster {
	t.Helper()
	c := NewCluster(t, size, options...)
	c.Start()
	return c
}

// Addrs returns the HTTP addresses of the nodes.
func (c Cluster) Addrs() []string {
	addrs := make([]string, len(c))
	for i, n := range c {
		addrs[i] = n.Addr()
	}
	return addrs
}

// Start starts the nodes together and waits until all are ready.
func (c Cluster) Start() {
	for _, n := range c {
		n.Launch()
	}
	for _, n := range c {
		n.WaitReady()
	}
}

// Kill kills every node.
func (c Cluster) Kill() {
	for _, n := range c {
		n.Kill()
	}
}

// WaitOutput runs a command until its output has a match for the pattern.
func (n *Node) WaitOutput(pattern string, args ...string) {
	n.t.Helper()
	Eventually(n.t, fmt.Sprint("rollcall ", args, " to print ", pattern), func() error {
		if result := n.TryRun(args...); !regexp.MustCompile(pattern).MatchString(result.Stdout) {
			return fmt.Errorf("it printed:\n%s%s", result.Stdout, result.Stderr)
		}
		return nil
	})
}
