package spring_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// TestApplicationsWithOnlySomeParts leaves out what the starter builds on.
func TestApplicationsWithOnlySomeParts(t *testing.T) {
	node := harness.StartNode(t)
	provider := testApp{line: boot3, name: "provider", without: []string{
		"spring-cloud-starter-alibaba-nacos-config", "spring-alibaba-nacos-config", "spring-cloud-loadbalancer",
		"spring-cloud-openfeign", "spring-boot-actuator", "micrometer-core", "micrometer-jakarta", "reactor-",
	}}.start(t, node.Addr())
	noWeb := []string{"--spring.config.import=optional:nacos:job.yaml", "--spring.main.web-application-type=none", "--spring.main.keep-alive=true"}
	configOnly := testApp{line: boot3, name: "config-only", args: noWeb, without: []string{
		"spring-cloud-starter-alibaba-nacos-discovery", "spring-webmvc", "tomcat-",
	}}.start(t, node.Addr())

	for _, a := range []*app{provider, configOnly} {
		a.waitStarted(t)
	}
	awaitInstance(t, node, "provider", provider, true)
	node.WaitOutput(": 1 listener", "config", "status", "job.yaml") // It listens once its start is over.
	for _, a := range []*app{provider, configOnly} {
		a.Terminate()
		require.NotRegexp(t, "NoClassDefFoundError|ClassNotFoundException|at io.github.rollcall", a.log.String())
	}
	require.Contains(t, provider.log.String(), "Drained in")
}
