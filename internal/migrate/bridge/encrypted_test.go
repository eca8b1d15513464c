package bridge

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/migrate/migratetest"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestEncryptedConfigsAgreeAcrossTheBridge(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2.2.3", "2.5.1", "3.0.3"} {
		r := rig{T: t, old: nodetest.Start(t, migratetest.Open).URL(), fresh: nodetest.Start(t).URL()}
		front := migratetest.AsNacos(t, r.old, version, func(req *http.Request) {
			if version == "2.2.3" && req.Method == http.MethodPost {
				form, _ := io.ReadAll(req.Body)
				req.Body = io.NopCloser(bytes.NewReader(form))
				assert.NotContains(t, string(form), "encryptedDataKey", "that Nacos would encrypt the ciphertext")
			}
		})
		r.Options = Options{
			Old: migratetest.Client(t, front), New: migratetest.Client(t, r.fresh), StateFile: filepath.Join(t.TempDir(), "state"), Logger: slog.New(slog.DiscardHandler),
		}
		for direction, servers := range map[Direction][2]string{ToRollcall: {r.old, r.fresh}, ToNacos: {r.fresh, r.old}} {
			r.Configs = direction
			name := []string{"dataId", "cipher-aes-db", "group", string(direction)}
			migratetest.Call(t, servers[1], "POST /v1/cs/configs", append(name, "content", "one")...) // Under a key of its own.
			for _, text := range []string{"one", "two", "three"} {
				migratetest.Call(t, servers[0], "POST /v1/cs/configs", append(name, "content", text)...)
				found := problems{}
				newFollower(r.Options, r.state()).round(t.Context(), found)
				require.Empty(t, found, "%s %s", version, direction)
				require.Empty(t, r.gaps())
				require.Equal(t, text, migratetest.Call(t, servers[1], "GET /v1/cs/configs", name...))
			}
		}
	}
}

func TestASecretIsNotHandedToNacos(t *testing.T) {
	eachNacos(t, func(r rig) {
		r.Configs = ToNacos
		key := config.Key{Namespace: "public", Group: "G", DataID: "db"}
		require.NoError(r, r.New.Import(r.Context(), config.Import{Key: key, Steps: []config.Step{{Content: []byte("hush"), Meta: config.Meta{Secret: true}}}}))
		found := problems{}
		newFollower(r.Options, r.state()).round(r.Context(), found)
		require.Contains(r, found[key.String()], "it is secret")
		require.NotContains(r, migratetest.Call(r, r.old, "GET /v1/cs/configs", "dataId", "db", "group", "G", "show", "all"), "hush")
	})
}
