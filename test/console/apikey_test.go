package console

import (
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

func TestKeysPasswordsAndQuotas(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, harness.WithAuth())
	furnishStages(t, n)
	n.Run("role", "grant", "testers", "dev:*:*", "r")
	b := openAs(t, n, harness.AdminUser)

	b.visit("/keys")
	b.fill("#create [name=name]", "ci")
	b.fill("#create [name=role]", "testers")
	b.click("#create button")
	b.see("#issued", "cannot be shown again")
	asKey := n.Command("auth", "status", "--username", "key.ci")
	asKey.Env = append(asKey.Env, "ROLLCALL_PASSWORD="+b.eval(`document.querySelector('#key-password').value`))
	out, err := asKey.CombinedOutput()
	require.NoError(t, err, string(out))
	b.click("#issued a")
	b.see("#list", "testers")
	b.click(`#list a[href*="/key/revoke"]`)
	b.see("form.confirm", "It was last used")
	b.click("form.confirm button")
	b.see("#list .empty", "")

	// Giving a role keeps a half-typed password, and does not make its form stale.
	b.visit("/user?user=li.wei")
	b.fill("main [name=password]", "password1")
	b.fill("#bind [name=role]", "testers")
	b.click("#bind button")
	b.see("#roles", "testers")
	b.see("#flash", "")
	assert.Equal(t, "password1", b.eval(`document.querySelector('main [name=password]').value`))
	b.fill("main [name=again]", "password1")
	b.press(input.Enter)
	b.see(".failure", "too easy to guess")
	b.fill("main [name=password]", "one that nobody guesses")
	b.fill("main [name=again]", "one that nobody guesses")
	b.press(input.Enter)
	b.see("#flash", "password")

	b.visit("/quota?ns=dev")
	b.fill("#quota [name=configs]", "1")
	b.press(input.Enter)
	b.see(`#list [data-key=dev]`, "full")
	b.visit("/")
	b.see("#verdict", "dev is at or near its quota")
}
