// Package spring_test runs the applications of examples/spring-cloud.
package spring_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// service is the name that the provider registers.
const service = "greeter"

// An app is a running provider or consumer.
type app struct {
	*harness.Process

	addr string
	log  *harness.Log
}

// launch starts the provider or the consumer on an address of its own.
func launch(t *testing.T, name, registry string) *app {
	t.Helper()
	example := harness.Path("examples", "spring-cloud")
	unlock := harness.Lock(t, "maven")
	harness.Build(t, "spring-cloud", example, harness.Maven("package"))
	unlock()

	const port = "18080"
	ip := harness.IP()
	line := harness.Java("-Duser.home="+t.TempDir(), "-jar", fmt.Sprintf("%s/%s/target/%[2]s.jar", example, name),
		"--server.address="+ip, "--server.port="+port, "--spring.cloud.nacos.server-addr="+registry)
	a := &app{addr: net.JoinHostPort(ip, port), log: harness.NewLog(t, name+" "+ip)}
	a.Process = harness.StartProcess(t, exec.CommandContext(t.Context(), line[0], line[1:]...), a.log)
	return a
}

// waitStarted waits until Spring has started, which includes registering.
func (a *app) waitStarted(t *testing.T) {
	t.Helper()
	deadline := time.Now().Add(harness.StartPatience)
	for !strings.Contains(a.log.String(), "Application in ") {
		require.True(t, a.Running(), "%s exited", a.addr)
		require.True(t, time.Now().Before(deadline), "%s has not started", a.addr)
		time.Sleep(50 * time.Millisecond)
	}
}

// call has the consumer make one call, and returns the provider's answer.
func (a *app) call(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+a.addr+"/call", nil)
	if err != nil {
		return "", err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("status %d: %s", resp.StatusCode, body)
	}
	return strings.TrimSpace(string(body)), err
}
