package dubbo_test

import (
	"net"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// launchWithClient runs Java with rollcall-client beside the example's classes.
func launchWithClient(t *testing.T, args ...string) *app {
	t.Helper()
	example, library := harness.Path("examples", "dubbo"), harness.Path("java")
	unlock := harness.Lock(t, "maven")
	defer unlock()
	harness.Build(t, "dubbo", example, harness.Maven("compile"))
	harness.Build(t, "client", library, harness.Maven("package", "-Dmaven.test.skip", "--projects", "rollcall-client"))

	line := harness.Java(append([]string{
		"-Dnacos.remote.client.grpc.server.check.timeout=30000", "-Dorg.slf4j.simpleLogger.log.io.github.rollcall=info",
		"-Duser.home=" + harness.ScratchDir(t), "-cp", "target/classes:target/lib/*:" + library + "/rollcall-client/target/rollcall-client.jar",
	}, args...)...)
	cmd := exec.CommandContext(t.Context(), line[0], line[1:]...)
	cmd.Dir = example
	log := harness.NewLog(t, args[len(args)-1])
	return &app{Process: harness.StartProcess(t, cmd, log), t: t, log: log}
}

func TestAProviderServesOnWhileItDrains(t *testing.T) {
	t.Parallel()
	for mode, service := range map[string]string{"interface": "providers:example.Greeter::", "instance": "greeter"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			node, ip := harness.StartNode(t), harness.IP()
			start := func(class string) *app {
				return launchWithClient(t, "-Drollcall="+node.Addr(), "-Dmode="+mode, "-Dip="+ip, "-Drollcall.provider.drain-seconds=300", "example."+class)
			}
			provider, consumer := start("Provider"), start("Consumer")
			consumer.printsWithin(harness.StartPatience, "Hello from port 20880")
			shows := func(text string) {
				harness.Eventually(t, text, func() error {
					shown := node.Run("service", "show", service, "--json")
					if strings.Contains(shown, text) {
						return nil
					}
					return harness.Same([]string{shown}, nil)
				})
			}
			shows(`"app":"visitor"`)

			// Dubbo's consumers do not confirm, so the verdict takes 36 s.
			provider.Signal(syscall.SIGTERM)
			shows(`"instances":[]`)
			consumer.prints("No provider")
			conn, err := net.Dial("tcp", net.JoinHostPort(ip, "20880"))
			require.NoError(t, err, "its port is still open")
			require.NoError(t, conn.Close())
			provider.Wait()
			require.Contains(t, provider.log.String(), "Drained in")
		})
	}
}

func TestPlainJavaDrainsBeforeItStops(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	plain := launchWithClient(t, harness.Path("test", "dubbo", "testdata", "Plain.java"), node.Addr(), harness.IP())
	plain.printsWithin(harness.StartPatience, "serving")
	require.Contains(t, node.Run("service", "show", "orders"), " plain Nacos-Java-Client")

	plain.Terminate()
	require.Regexp(t, `(?s)Drained in.*stopped serving`, plain.log.String())
	node.WaitOutput("deregistered", "timeline", "--kind", "removed")
}
