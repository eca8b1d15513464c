package httpcaller

import (
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
)

func TestForwardedAddressCountsOnlyFromTrustedProxies(t *testing.T) {
	trusted := []netip.Prefix{netip.MustParsePrefix("127.1.0.0/16")}
	for _, c := range []struct{ socket, forwarded, want string }{
		{"127.0.0.5:1", "127.0.0.9", "127.0.0.5"},
		{"127.1.0.1:1", "", "127.1.0.1"},
		{"127.1.0.1:1", "127.0.0.9", "127.0.0.9"},
		{"127.1.0.1:1", "127.0.0.66, 127.0.0.9:4000, 127.1.0.2", "127.0.0.9"},
		{"[::ffff:127.1.0.1]:1", "127.0.0.9, unknown", "127.1.0.1"},
	} {
		r := &http.Request{RemoteAddr: c.socket, Header: http.Header{"X-Forwarded-For": {c.forwarded}}}
		require.Equal(t, c.want, Of(r, nil, trusted).IP, "%+v", c)
	}
}

func TestEveryWayToPassCredentials(t *testing.T) {
	token, password := auth.Credentials{Token: "t"}, auth.Credentials{Username: "u", Password: "p"}
	for _, c := range []struct {
		header http.Header
		params map[string]string
		want   auth.Credentials
	}{
		{http.Header{"Authorization": {"Bearer t"}}, map[string]string{"accessToken": "other"}, token},
		{http.Header{"Accesstoken": {"t"}}, nil, token},
		{nil, map[string]string{"accessToken": "t"}, token},
		{nil, map[string]string{"username": "u", "password": "p"}, password},
		{http.Header{"Username": {"u"}, "Password": {"p"}}, nil, password},
		{http.Header{"Authorization": {"Basic dTpw"}}, nil, password},
		{http.Header{"Authorization": {"Basic dTpw"}, "Accesstoken": {"t"}}, nil, token},
	} {
		require.Equal(t, c.want, Of(&http.Request{Header: c.header}, c.params, nil).Credentials)
	}
}
