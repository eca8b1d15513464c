package httpcaller

import (
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzHeaders checks that nothing a client writes changes the address that its
// proxy added, or gets a forwarded request past the guard of an open server.
func FuzzHeaders(f *testing.F) {
	f.Add("127.0.0.1, [::1]:80", "Bearer x", "localhost:8848", "http://localhost:8848")
	f.Add(",", "Basic Og==", "[", "null")
	f.Fuzz(func(t *testing.T, claimed, authorization, host, origin string) {
		r := &http.Request{RemoteAddr: "127.0.0.1:1", Host: host, Header: http.Header{"Authorization": {authorization}, "Origin": {origin}}}
		require.Contains(t, []string{"", "Host", "Origin"}, foreignSign(r, ""))
		r.Header.Set("X-Forwarded-For", claimed+", 127.9.9.9")
		require.Equal(t, "127.9.9.9", Of(r, nil, []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}).IP)
		require.Equal(t, "127.0.0.1", Of(r, nil, nil).IP)
		require.Equal(t, "X-Forwarded-For", foreignSign(r, ""))
		r.Header.Set("X-Forwarded-For", claimed)
		require.True(t, Of(r, nil, []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0")}).Remote.Addr().IsValid())
	})
}
