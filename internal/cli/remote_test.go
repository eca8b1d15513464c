package cli_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAChangeWithoutAnAnswerMayStillTakeEffect(t *testing.T) {
	const doubt = "may still take effect"
	for name, answer := range map[string]func(http.ResponseWriter){
		"the node dies":          func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"a proxy loses the node": func(w http.ResponseWriter) { w.WriteHeader(http.StatusGatewayTimeout) },
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				answer(w)
			}))
			complaint := func(args ...string) string {
				r := rollcall(t, "limit: 10", append(args, "--server", server.URL)...)
				require.NotZero(t, r.code)
				return r.err
			}
			require.Contains(t, complaint("namespace", "create", "prod"), doubt)
			require.NotContains(t, complaint("namespace", "list"), doubt)
			require.NotContains(t, complaint("config", "put", "a.yaml", "-", "--dry-run"), doubt)
			server.Close()
			require.NotContains(t, complaint("namespace", "create", "prod"), doubt, "it was never sent")
		})
	}
}
