package rollout

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCheck(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/down":
			http.Error(w, "secret", http.StatusServiceUnavailable)
		case "/moved":
			http.Redirect(w, r, "/up", http.StatusFound)
		case "/quiet":
			_, _ = io.WriteString(w, `{"status":"success","data":{"resultType":"vector","result":[]}}`)
		case "/firing":
			_, _ = io.WriteString(w, `{"status":"success","data":{"resultType":"vector","result":[{"value":[1,"0.3"]}]}}`)
		case "/endless":
			_, _ = io.WriteString(w, strings.Repeat("x", 2*checkBytes))
		}
	}))
	defer server.Close()
	require.NoError(t, check(t.Context(), server.URL+"/up"))
	require.NoError(t, check(t.Context(), server.URL+"/quiet"))
	for path, cause := range map[string]string{"/down": "status 503", "/moved": "status 302", "/firing": "has samples", "/endless": "longer than"} {
		err := check(t.Context(), server.URL+path+"?token=secret")
		require.ErrorContains(t, err, cause)
		require.NotContains(t, err.Error(), "secret")
	}
}
