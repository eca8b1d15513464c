// Package dubbo_test runs the applications of examples/dubbo.
package dubbo_test

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

const rule = "example.Greeter::.condition-router"

// TestExample takes the steps of the example's README in both of Dubbo's modes.
func TestExample(t *testing.T) {
	for _, mode := range []struct{ name, service, otherService string }{
		{"interface", "providers:example.Greeter::", "greeter"},
		{"instance", "greeter", "providers:example.Greeter::"},
	} {
		t.Run(mode.name, func(t *testing.T) {
			t.Parallel()
			node, ip := harness.StartNode(t), harness.IP()
			start := func(class string, properties ...string) *app {
				return launch(t, class, append(properties, "-Drollcall="+node.Addr(), "-Dmode="+mode.name, "-Dip="+ip))
			}
			listed := func(port string) string { return net.JoinHostPort("[::ffff:"+ip+"]", port) }

			put(t, node, "dubbo.properties", "greeting=Good morning\n")
			first, consumer := start("Provider"), start("Consumer")
			consumer.printsWithin(harness.StartPatience, "Good morning from port 20880")
			node.WaitHealthy(mode.service, listed("20880"))
			node.WaitHealthy(mode.otherService)
			stored(t, node, "dubbo", "example.Greeter:::provider:greeter", `"name":"greet"`)
			if mode.name == "instance" {
				stored(t, node, "mapping", "example.Greeter", "greeter")
			}

			put(t, node, rule, "configVersion: v3.0\nforce: true\nconditions: ['=> port = 20881']\n")
			consumer.prints("No provider")
			start("Provider", "-Dport=20881")
			consumer.printsWithin(harness.StartPatience, "Good morning from port 20881")

			node.Run("config", "delete", "--group", "dubbo", rule)
			consumer.prints("Good morning from port 20880")
			node.Run("drain", mode.service, "[::ffff:"+ip+"]:20880")
			safe := len(consumer.log.String())
			first.Terminate()
			node.WaitHealthy(mode.service, listed("20881"))
			for range 3 {
				consumer.prints("Good morning from port 20881")
			}
			require.NotContains(t, consumer.log.String()[safe:], "from port 20880")
			require.NotContains(t, consumer.log.String()[safe:], "Failed to invoke")
		})
	}
}

type app struct {
	*harness.Process

	t   *testing.T
	log *harness.Log
}

func launch(t *testing.T, class string, properties []string) *app {
	t.Helper()
	example := harness.Path("examples", "dubbo")
	unlock := harness.Lock(t, "maven")
	defer unlock()
	harness.Build(t, "dubbo", example, harness.Maven("compile"))

	// With a home of its own, no application finds another's cache of the metadata.
	line := harness.Java(append(properties, "-Dnacos.remote.client.grpc.server.check.timeout=30000",
		"-Duser.home="+harness.ScratchDir(t), "-cp", "target/classes:target/lib/*", "example."+class)...)
	cmd := exec.CommandContext(t.Context(), line[0], line[1:]...)
	cmd.Dir = example
	log := harness.NewLog(t, class)
	return &app{Process: harness.StartProcess(t, cmd, log), t: t, log: log}
}

// prints waits until the application prints a line anew.
func (a *app) prints(line string) {
	a.t.Helper()
	a.printsWithin(harness.Patience, line)
}

func (a *app) printsWithin(patience time.Duration, line string) {
	a.t.Helper()
	before, deadline := len(a.log.String()), time.Now().Add(patience)
	for !strings.Contains("\n"+a.log.String()[before:], "\n"+line+"\n") {
		require.True(a.t, a.Running(), "the consumer exited")
		require.True(a.t, time.Now().Before(deadline), "the consumer has not printed %q", line)
		time.Sleep(50 * time.Millisecond)
	}
}

func put(t *testing.T, node *harness.Node, dataID, content string) {
	t.Helper()
	cmd := node.Command("config", "put", "--group", "dubbo", dataID)
	cmd.Stdin = strings.NewReader(content)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// stored waits for something that Dubbo keeps in its metadata centre.
func stored(t *testing.T, node *harness.Node, group, dataID, part string) {
	t.Helper()
	harness.Eventually(t, "the metadata "+dataID, func() error {
		status, body, err := node.Do(http.MethodGet, "/nacos/v1/cs/configs", url.Values{"group": {group}, "dataId": {dataID}})
		if err == nil && (status != http.StatusOK || !strings.Contains(body, part)) {
			err = fmt.Errorf("status %d: %s", status, body)
		}
		return err
	})
}
