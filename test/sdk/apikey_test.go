package sdk_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

func TestAnSDKSendsAKeyAsItsPasswordUntilThatIsRevoked(t *testing.T) {
	t.Parallel()
	forEach(t, []sdk{java2, java3, go2}, func(t *testing.T, s sdk) {
		node := harness.StartNode(t, harness.WithAuth())
		node.Run("role", "grant", "shop", "public:*:*", "rw")
		start := func() (*app, string) {
			var key struct{ ID, Username, Password string }
			require.NoError(t, json.Unmarshal([]byte(node.Run("key", "create", "cart", "--role", "shop", "--json")), &key))
			a := s.start(t, settings{servers: []string{node.Addr()}, username: key.Username, password: key.Password})
			a.do("listen", dataID)
			a.do("subscribe", service)
			return a, key.ID
		}
		old, id := start()
		next, _ := start()
		first, second := harness.NewProvider(t), harness.NewProvider(t)
		old.register(service, first)
		old.do("publish", dataID, "limit=1")
		for _, a := range []*app{old, next} {
			a.hears(dataID, "limit=1")
			a.sees(service, first)
		}

		node.Run("key", "revoke", "cart", id)
		_, err := old.try("publish", dataID, "limit=0")
		require.Error(t, err)
		next.register(service, second)
		next.sees(service, first, second)
		for _, content := range []string{"limit=2", "limit=3"} { // The second shows that the first round is over.
			next.do("publish", dataID, content)
			next.hears(dataID, content)
		}
		old.hears(dataID, "limit=1")
		old.sees(service, first)
	})
}
