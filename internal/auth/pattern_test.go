package auth

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern  string
		resource Resource
		want     bool
	}{
		{"shop:*:*", cartConfig, true},
		{"shop:*", cartConfig, true},
		{"*", Resource{}, true},
		{"sho:*:*", cartConfig, false},
		{":*:*", Resource{Naming, "public", "G", "s"}, true},
		{":*:*", cartConfig, false},
		{"shop:CART:config/cart.*", cartConfig, true},
		{"shop:CART:config/cart.yaml", Resource{Config, "shop", "CART", "cartXyaml"}, false},
		{"shop:CART:naming/*", cartConfig, false},
		{"shop:*:*/cart*", cartConfig, true},
		{"shop:C*T:*", cartConfig, true},
		{"shop:a:b:config/x", Resource{Config, "shop", "a:b", "x"}, true},
		{"dev:*:naming/providers:com.example.*", Resource{Naming, "dev", "G", "providers:com.example.Cart::"}, true},
		// A name cannot pose as another part.
		{"shop:CART:*", Resource{Config, "shop", "CART:x", "y"}, false},
		{"shop:*:config/cart*", Resource{Naming, "shop", "G", "x:config/cart"}, false},
		// An empty part stands for all.
		{"shop:CART:*", Resource{Area: Config, Namespace: "shop"}, false},
		{"shop:*:config/cart*", Resource{Area: Config, Namespace: "shop", Group: "CART"}, false},
		{"shop:*:config/*", Resource{Area: Config, Namespace: "shop"}, true},
		{":*:*", Resource{Area: Config}, false},
	} {
		g, err := parseGrant(Permission{Resource: c.pattern, Action: Read})
		require.NoError(t, err, c.pattern)
		require.Equal(t, c.want, g.allows(Read, c.resource), "%s on %s", c.pattern, c.resource.Pattern())
		require.False(t, g.allows(Write, c.resource))
	}
}

func TestPermissionsWithoutEffectAreRefusedButStillLoad(t *testing.T) {
	for pattern, sound := range map[string]bool{
		"!prod:*:*": false, "^prod:*:*": false, "prod$:*:*": false, "dev,test:*:*": false, "(?!prod)*:*:*": false,
		"shop:!PAY:*": false, "shop:*:config/!secret*": false, "shop:*:config/a+": false, "shop:*:lock/a": false, "public:G:lock/a": false,
		"*": true, "订单-1:*:*": true, "shop:*:naming/a.Outer$Inner": true, "public:*:lock/cart/*": true, "*:*:lock/a": true,
	} {
		p := Permission{Resource: pattern, Action: Read}
		_, err := parseGrant(p)
		require.NoError(t, err, pattern)
		require.Equal(t, sound, p.Check() == nil, pattern)
	}
}

func TestBadPermissionsAreRefused(t *testing.T) {
	for _, pattern := range []string{
		"", "shop", "shop::*", "shop:G:cart.yaml", "shop:G:config/", "console/users", "(a|b):*:*",
		"shop:*:*\n", "shop:\xff:*", strings.Repeat("a", maxPatternLength) + ":*:*",
	} {
		_, err := parseGrant(Permission{Resource: pattern, Action: Read})
		require.Equal(t, fault.Invalid, fault.KindOf(err), "%q", pattern)
	}
	_, err := parseGrant(Permission{Resource: "*", Action: "x"})
	require.ErrorContains(t, err, "it must be r, w, rw")
}

func FuzzMatch(f *testing.F) {
	f.Add("a*b*a", "aba")
	f.Add("ab*ba", "aba")
	f.Add("**", "")
	f.Fuzz(func(t *testing.T, pattern, s string) {
		plain, err := regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + `$`)
		if got := newGlob(pattern).covers(s); err == nil && utf8.ValidString(s) {
			require.Equal(t, plain.MatchString(s), got)
			require.Equal(t, got, Match(pattern, s))
		}
	})
}

func FuzzParseGrant(f *testing.F) {
	f.Add("shop:a:b:config/x:*")
	f.Add(":*:*")
	f.Fuzz(func(t *testing.T, pattern string) {
		g, err := parseGrant(Permission{Resource: pattern, Action: Read})
		if err != nil {
			return
		}
		require.NotContains(t, []glob{g.namespace, g.group, g.area, g.name}, glob{})
		text := func(g glob) string { return g.prefix + g.rest }
		require.True(t, g.allows(Read, Resource{Area(text(g.area)), text(g.namespace), text(g.group), text(g.name)}))
	})
}
