// Package spring_test runs Spring Cloud applications, with the starter and without.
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

// An app is a running Spring Boot application.
type app struct {
	*harness.Process

	ip, addr string
	log      *harness.Log
}

// An example is a build of examples/spring-cloud.
type example struct{ starter bool }

// launch starts one of its applications on ip.
func (e example) launch(t *testing.T, name, ip, registry string) *app {
	t.Helper()
	dir, jar := harness.Path("examples", "spring-cloud"), name
	if e.starter {
		jar += "-starter"
		mavenBuild(t, "installed-starter", harness.Path("java"), "install", "-Dmaven.test.skip")
		mavenBuild(t, "spring-cloud-starter", dir, "package", "-Pstarter")
	} else {
		mavenBuild(t, "spring-cloud", dir, "package")
	}
	return startApp(t, name, ip, registry, harness.Java("-Duser.home="+t.TempDir(), "-jar", fmt.Sprintf("%s/%s/target/%s.jar", dir, name, jar)))
}

// mavenBuild runs Maven in dir, once for each name. Runs take turns, since they share its repository.
func mavenBuild(t *testing.T, name, dir string, args ...string) {
	t.Helper()
	defer harness.Lock(t, "maven")()
	harness.Build(t, name, dir, harness.Maven(args...))
}

// startApp runs a command line that starts Spring Boot, and has it listen on ip and register that.
func startApp(t *testing.T, name, ip, registry string, line []string) *app {
	t.Helper()
	const port = "18080"
	line = append(line, "--server.address="+ip, "--server.port="+port, "--spring.cloud.nacos.server-addr="+registry,
		"--spring.cloud.nacos.discovery.ip="+ip)
	a := &app{ip: ip, addr: net.JoinHostPort(ip, port), log: harness.NewLog(t, name+" "+ip)}
	a.Process = harness.StartProcess(t, exec.CommandContext(t.Context(), line[0], line[1:]...), a.log)
	return a
}

// waitStarted waits until Spring has started.
func (a *app) waitStarted(t *testing.T) {
	t.Helper()
	deadline := time.Now().Add(harness.StartPatience)
	for !strings.Contains(a.log.String(), "Application in ") {
		require.True(t, a.Running(), "%s exited", a.addr)
		require.True(t, time.Now().Before(deadline), "%s has not started", a.addr)
		time.Sleep(50 * time.Millisecond)
	}
}

// get returns the body of the answer to a GET, and an error unless its status is 200.
func (a *app) get(ctx context.Context, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+a.addr+path, nil)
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
