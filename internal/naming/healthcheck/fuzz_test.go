package healthcheck

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// FuzzCheckRequest checks that no path or header makes a check more than one GET.
func FuzzCheckRequest(f *testing.F) {
	f.Add("/health?full=1", "Host: a|X: y")
	f.Add("/ HTTP/1.1\r\n\r\nDELETE /", "X: y\r\n\r\nDELETE / HTTP/1.1")
	f.Fuzz(func(t *testing.T, path, headers string) {
		request, err := checkRequest(catalog.Addr{IP: "127.0.0.1", Port: 1}, catalog.Check{Path: path, Headers: headers})
		var sent strings.Builder
		if err != nil || request.Write(&sent) != nil {
			return
		}
		_, rest, _ := strings.Cut(sent.String(), "\r\n\r\n")
		require.True(t, strings.HasPrefix(sent.String(), "GET /"), sent.String())
		require.Empty(t, rest)
	})
}
