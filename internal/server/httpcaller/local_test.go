package httpcaller_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/server/httpcaller"
)

func TestLocalOnly(t *testing.T) {
	guard := httpcaller.LocalOnly(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), "laptop")
	for _, c := range []struct {
		host, header, value, refusedFor string
	}{
		{host: "127.0.0.1:8848"},
		{host: "[::1]:8848"},
		{host: "LOCALHOST"},
		{host: "laptop:8848"},
		{"127.0.0.1:8848", "Origin", "http://localhost:8848", ""},
		{"localhost:8848", "Sec-Fetch-Site", "same-origin", ""},
		{host: "rebound.example:8848", refusedFor: "Host"},
		{host: "localhost.example", refusedFor: "Host"},
		{host: "0.0.0.0:8848", refusedFor: "Host"},
		{"localhost:8848", "Origin", "https://site.example:8848", "Origin"},
		{"localhost:8848", "Origin", "http://localhost:3000", "Origin"},
		{"localhost", "Origin", "null", "Origin"},
		{"localhost:8848", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Site"},
		{"localhost:8848", "X-Forwarded-For", "127.0.0.1", "X-Forwarded-For"},
		{"localhost:8848", "Forwarded", "for=127.0.0.1", "Forwarded"},
	} {
		r, w := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		r.Host = c.host
		r.Header.Set(c.header, c.value)
		guard.ServeHTTP(w, r)
		if c.refusedFor == "" {
			require.Equal(t, http.StatusOK, w.Code, c)
			continue
		}
		require.Equal(t, http.StatusForbidden, w.Code, c)
		require.Contains(t, w.Body.String(), c.refusedFor+" header")
		require.Contains(t, w.Body.String(), "--auth on")
	}
}
