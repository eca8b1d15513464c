package node_test

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/grpcapi"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// spansNamespaces matches the lists of all namespaces, which leave an enforced one out.
var spansNamespaces = regexp.MustCompile(`/discovery/|/namespace/list$|^GET /v1/console/namespaces$`)

func TestAnEnforcedNamespaceRefusesStrangersAsModeOnDoes(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("observe"))
	addPayments(t, n)
	write(t, func() error { return nodetest.Change(t, n, ops.Enforce, admin, ops.Enforcement{Namespace: "public"}) })
	stranger := visitor{t, n, "AUTH_DISABLED"}
	for _, p := range allProbes(t, n) {
		if p.rule == ops.Public {
			continue
		}
		status, answer := p.send(stranger)
		assert.NotRegexp(t, "hush|"+paymentIP, answer, p.route)
		if status != http.StatusNotImplemented && !spansNamespaces.MatchString(p.route) {
			assert.Equal(t, p.refusal, status, "%s: %s", p.route, answer)
		}
	}
	conn := stranger.dial(nacostest.Options{})
	for _, route := range grpcapi.Routes() {
		if route.Access != ops.Public {
			code, answer := errorCode(t, conn, route.Type)
			assert.Equal(t, wire.CodeForbidden, code, "%s: %s", route.Type, answer)
		}
	}
}
