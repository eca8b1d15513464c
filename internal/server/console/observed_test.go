package console_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
)

func TestAnObservedCallNamesItsUserActionReasonAndNamespace(t *testing.T) {
	t.Parallel()
	s := start(t, "observe")
	v, key := s.login(auth.FirstAdmin), config.Key{Namespace: "7f3a", Group: "SHOP", DataID: "orders.yaml"}
	v.do("/namespaces", form("ns", key.Namespace, "name", "Production"))
	s.addUser("shop", "dev:*:*", auth.Read)
	s.put(key, "a: 1")
	s.readWithoutRight(key)
	assert.Regexp(t, `(?s)observed since.*cart-app.*>shop<.*>read<.*>Production \(7f3a\)<.*Lacks the right.*id="enforcement".*<b>Production \(7f3a\)`, v.get("/observed").body)
	assert.Regexp(t, `(?s)Enforce logins in Production.*shop · read 7f3a:SHOP:config/orders.yaml · Lacks the right`, v.get("/observed/enforce?ns=7f3a").body)
}
