package sdk_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// trustAPod has the node trust a service account, and returns a JWT of its pod that is as long as a pipeline's.
func trustAPod(t *testing.T, node *harness.Node) string {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	encode, keys := base64.RawURLEncoding.EncodeToString, filepath.Join(t.TempDir(), "jwks.json")
	require.NoError(t, os.WriteFile(keys, fmt.Appendf(nil, `{"keys": [{"kty": "OKP", "crv": "Ed25519", "x": %q}]}`, encode(public)), 0o600))
	node.Run("role", "grant", "shop", "public:*:*", "rw")
	node.Run("sso", "trust", "cart", "--role", "shop", "--issuer", "kubernetes", "--issuer-keys", keys, "--audience", "rollcall", "--subject", "system:serviceaccount:shop:*")
	signed := encode([]byte(`{"alg": "EdDSA"}`)) + "." + encode(fmt.Appendf(nil,
		`{"iss": "kubernetes", "aud": ["rollcall"], "sub": "system:serviceaccount:shop:cart", "exp": %d, "other": "%2000s"}`, time.Now().Add(time.Hour).Unix(), ""))
	return signed + "." + encode(ed25519.Sign(private, []byte(signed)))
}

func TestAnSDKSendsAJWTAsItsPassword(t *testing.T) {
	t.Parallel()
	forEach(t, []sdk{java2, java3, go2}, func(t *testing.T, s sdk) {
		node := harness.StartNode(t, harness.WithAuth())
		pod := s.start(t, settings{servers: []string{node.Addr()}, username: "jwt.cart", password: trustAPod(t, node)})
		provider := harness.NewProvider(t)
		pod.do("listen", dataID)
		pod.do("publish", dataID, "limit=1")
		pod.hears(dataID, "limit=1")
		pod.register(service, provider)
		node.WaitHealthy(service, provider.Addr)

		node.Run("user", "delete", "jwt.cart")
		_, err := pod.try("publish", dataID, "limit=0")
		require.Error(t, err)
	})
}
