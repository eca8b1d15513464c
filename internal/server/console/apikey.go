package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (c *call) keys() error {
	lifetimes := []option{{Label: c.t("key.never")}}
	for _, days := range []int{1, 30, 90, 365} {
		lifetimes = append(lifetimes, option{Value: fmt.Sprint(days, "d"), Label: c.t("key.days", days)})
	}
	var keys []auth.Key
	var roles []auth.Role
	err := together(fetch(c, &keys, ops.ListKeys, ops.None{}), fetch(c, &roles, ops.ListRoles, ops.None{}))
	search := browse.NewSearch(c.param("q"))
	keys = slices.DeleteFunc(keys, func(k auth.Key) bool { return !search.Finds(k.Username, k.ID, strings.Join(k.Roles, " ")) })
	return c.page(err, "keys", c.t("key.keys"), view{
		"Keys": pageOf(c, "page", keys), "Offered": head(roles, 4*shownItems), "Lifetimes": lifetimes,
	})
}

// createKey answers with the password itself, since no later page can show it.
func (c *call) createKey() error {
	in := ops.NewKey{Name: c.param("name")}
	if role := c.exact("role"); role != "" {
		in.Roles = []string{role}
	}
	if lasts := c.param("lasts"); lasts != "" && in.ExpiresIn.UnmarshalText([]byte(lasts)) != nil {
		return c.errorf(fault.Invalid, "error.form")
	}
	key, err := do(c, ops.CreateKey, in)
	return c.page(err, "key-issued", c.t("key.issued"), view{"Key": key})
}

func (c *call) askRevokeKey() (confirmation, error) {
	keys, err := do(c, ops.ListKeys, ops.None{})
	name, id := c.param("name"), c.param("key")
	i := slices.IndexFunc(keys, func(k auth.Key) bool { return k.Name == name && k.ID == id })
	if err != nil || i < 0 {
		return confirmation{}, cmp.Or[error](err, fault.New(fault.NotFound, "key.unknown-id", name, id))
	}
	use := c.t("key.unused")
	if last := keys[i].LastUsed; !last.IsZero() {
		use = c.t("key.used-ago", c.texts[c.lang].duration(time.Since(last)))
	}
	return confirmation{
		Title: c.t("key.revoke-ask", name, id), Button: c.t("key.revoke"), Back: c.link("/keys"),
		Effects: []string{c.t("key.revoke-effect"), use}, Items: itemsOf(keys[i].Roles),
	}, nil
}

func (c *call) revokeKey() error {
	return c.done(change(c, ops.RevokeKey, ops.KeyRevocation{Name: c.param("name"), ID: c.param("key")}), "done.deleted", c.link("/keys"))
}
