//go:build long

package spring_test

import (
	"flag"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

var (
	serversFlag = flag.String("servers", "", "drill a running cluster with these HTTP addresses, not a new Rollcall one")
	stagesFlag  = flag.String("stages", "", "run only the stages whose names match this regular expression")
	hookFlag    = flag.String("hook", "", "the program that acts on that cluster; see docs/testing.md")
)

// A registry is the cluster that the drill does harm to.
type registry interface {
	addrs() []string
	freeze(node int)
	thaw(node int)
	killAll()
	// startAll returns when every node is ready.
	startAll()
	// drain returns when the registry has nothing more to say against stopping the instance.
	drain(instance string)
}

func chooseRegistry(t *testing.T) registry {
	t.Helper()
	if *serversFlag == "" {
		return rollcall{harness.StartCluster(t, 3)}
	}
	require.NotEmpty(t, *hookFlag, "-servers needs -hook")
	return hooked{t, strings.Split(*serversFlag, ",")}
}

type rollcall struct{ nodes harness.Cluster }

func (r rollcall) addrs() []string       { return r.nodes.Addrs() }
func (r rollcall) freeze(node int)       { r.nodes[node].Freeze() }
func (r rollcall) thaw(node int)         { r.nodes[node].Thaw() }
func (r rollcall) killAll()              { r.nodes.Kill() }
func (r rollcall) startAll()             { r.nodes.Start() }
func (r rollcall) drain(instance string) { r.nodes[0].Run("drain", service, instance) }

// hooked is a cluster that somebody else runs.
type hooked struct {
	t       *testing.T
	servers []string
}

func (h hooked) addrs() []string { return h.servers }
func (h hooked) freeze(node int) { h.hook("freeze", h.servers[node]) }
func (h hooked) thaw(node int)   { h.hook("thaw", h.servers[node]) }
func (h hooked) killAll()        { h.hook("kill") }
func (h hooked) startAll()       { h.hook("start") }

func (h hooked) drain(instance string) {
	ip, port, err := net.SplitHostPort(instance)
	require.NoError(h.t, err)
	h.hook("drain", service, ip, port)
}

func (h hooked) hook(args ...string) {
	line := slices.Concat(strings.Fields(*hookFlag), args)
	out, err := exec.CommandContext(h.t.Context(), line[0], line[1:]...).CombinedOutput()
	require.NoError(h.t, err, "%v: %s", line, out)
}
