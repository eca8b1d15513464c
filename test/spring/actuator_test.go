package spring_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// TestActuator follows a Gateway's health and meters through a bad config and the loss of the registry.
func TestActuator(t *testing.T) {
	onEachLine(t, func(t *testing.T, l line) {
		node := harness.StartNode(t)
		put := func(content string) { centre{node, t}.put("front.yaml", content) }
		put("limit: 1\n")
		routes := "--spring.cloud.gateway.server.webflux.routes[0]."
		if l == boot2 {
			routes = "--spring.cloud.gateway.routes[0]."
		}
		front := testApp{line: l, module: "gateway", name: "front", args: []string{
			"--spring.config.import=nacos:front.yaml",
			"--management.endpoints.web.exposure.include=health,metrics", "--management.endpoint.health.show-details=always",
			routes + "id=self", routes + "uri=lb://front", routes + "predicates[0]=Path=/self/**", routes + "filters[0]=StripPrefix=1",
		}}.start(t, node.Addr())
		front.waitStarted(t)

		shows := func(path string, parts ...string) {
			t.Helper()
			harness.Eventually(t, path, func() error {
				body, err := front.get(t.Context(), path)
				for _, part := range parts {
					if err == nil && !strings.Contains(body, part) {
						err = fmt.Errorf("no %s in %s", part, body)
					}
				}
				return err
			})
		}
		gauge := func(name string, want int) {
			t.Helper()
			shows("/actuator/metrics/rollcall."+name, fmt.Sprintf(`"value":%d.0`, want))
		}
		const health, config = "/actuator/health/rollcall", "config.state?tag=config:DEFAULT_GROUP/front.yaml&tag=state:"

		shows("/self"+health, `"status":"UP"`, `{"config":true,"naming":true}`, `"front":{"instances":1,"ageSeconds":`, `"state":"APPLIED"`)
		gauge("connected", 2)
		gauge("list.instances?tag=service:front", 1)
		gauge(config+"applied", 1)
		shows("/actuator/metrics/rollcall.list.age?tag=service:front", `"baseUnit":"seconds"`)

		put("limit: [\n")
		shows(health, `"status":"UP"`, `"state":"REJECTED"`)
		gauge(config+"rejected", 1)
		gauge(config+"applied", 0)

		node.Kill()
		shows(health, `"status":"UNKNOWN"`, `{"config":false,"naming":false}`, `"front":{"instances":1`)
		gauge("connected", 0)
		if l != boot2 { // There, Alibaba's own indicator goes down.
			shows("/actuator/health")
		}
	})
}
