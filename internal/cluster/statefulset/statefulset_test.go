package statefulset

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAPodPastTheScaleIsScaledAway(t *testing.T) {
	for _, c := range []struct {
		status      int
		body        string
		away, fails bool
	}{
		{status: http.StatusOK, body: `{"spec":{"replicas":3},"status":{"replicas":1}}`},
		{status: http.StatusOK, body: `{"spec":{"replicas":2},"status":{"replicas":3}}`, away: true},
		{status: http.StatusOK, body: `{"spec":{}}`},
		{status: http.StatusNotFound},
		{status: http.StatusForbidden, fails: true},
		{status: http.StatusOK, body: "<html>", fails: true},
	} {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "/apis/apps/v1/namespaces/infra/statefulsets/my-rollcall/scale", r.URL.Path)
			assert.Equal(t, "Bearer of the pod", r.Header.Get("Authorization"))
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		t.Cleanup(server.Close)
		pod, err := Inside("my-rollcall-2")
		require.NoError(t, err)
		pod.server, pod.account = server.Listener.Addr().String(), t.TempDir()
		authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		for name, text := range map[string]string{"namespace": "infra", "token": "of the pod\n", "ca.crt": string(authority)} {
			require.NoError(t, os.WriteFile(filepath.Join(pod.account, name), []byte(text), 0o600))
		}
		away, err := pod.ScaledAway(t.Context())
		require.Equal(t, c.fails, err != nil, "%+v: %v", c, err)
		require.Equal(t, c.away, away, "%+v", c)
	}
}

func TestANameWithoutAnOrdinalIsRefused(t *testing.T) {
	for _, name := range []string{"rollcall", "-1", "a/b-1", "rollcall-99999999999999999999"} {
		_, err := Inside(name)
		require.Error(t, err, name)
	}
}
