package sdk_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

// teamOn makes a user who may read and write the default namespace and no
// more, and returns the settings of an application of that user.
func teamOn(t *testing.T, node *harness.Node) settings {
	t.Helper()
	with := settings{servers: []string{node.Addr()}, username: "cart-team", password: "the-cart-teams-password"}
	post := func(what string, form url.Values) {
		status, body, err := node.Do(http.MethodPost, "/nacos/v1/auth/"+what, form)
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, status, body)
	}
	post("users", url.Values{"username": {with.username}, "password": {with.password}})
	post("roles", url.Values{"role": {"shop"}, "username": {with.username}})
	post("permissions", url.Values{"role": {"shop"}, "resource": {"public:*:*"}, "action": {"rw"}})
	return with
}

func TestStoryWithAuth(t *testing.T) {
	t.Parallel()
	forEach(t, []sdk{python, nodejs}, func(t *testing.T, s sdk) {
		node := harness.StartNode(t, harness.WithAuth())
		with := teamOn(t, node)
		story(t, s, node, with)
		requireStrangerRefused(t, s, node, with)
	})
}

func TestStoryWithAuthOverTLS(t *testing.T) {
	t.Parallel()
	forEach(t, []sdk{java1, java2, java3, go1, go2}, func(t *testing.T, s sdk) {
		node := harness.StartNode(t, harness.WithAuth(), harness.WithTLS())
		with := teamOn(t, node)
		with.ca = node.CertFile()
		story(t, s, node, with)
		requireStrangerRefused(t, s, node, with)
	})
}

// requireStrangerRefused shows that it was the login that let the story pass.
func requireStrangerRefused(t *testing.T, s sdk, node *harness.Node, with settings) {
	t.Helper()
	with.username, with.password = "", ""
	stranger := s.launch(t, with)
	content, _ := stranger.try("get", dataID) // Not every SDK reports a refusal.
	require.Empty(t, content)
	_, err := stranger.try("publish", dataID, "limit=0")
	require.Error(t, err)
	content, err = node.Config(dataID)
	require.NoError(t, err)
	require.Equal(t, "limit=30", content)
}

func TestRunningSDKMissesNothingWhileTokensChange(t *testing.T) {
	t.Parallel()
	const ttl = 20 * time.Second
	forEach(t, allSDKs, func(t *testing.T, s sdk) {
		node := harness.StartNode(t, harness.WithAuth(), harness.WithArgs("--token-ttl", ttl.String()))
		cart := s.start(t, teamOn(t, node))
		provider := harness.NewProvider(t)
		// Java looks at its token only every 5 s, so one this short can run out
		// before it is renewed, and a call in that gap is refused.
		cart.retry("register", service, provider.IP, strconv.Itoa(provider.Port))
		cart.do("listen", dataID)
		cart.retry("subscribe", "stock")

		round := 0
		change := func() {
			round++
			content := fmt.Sprintf("limit=%d", round)
			require.NoError(t, node.Publish(dataID, content))
			stock := harness.NewProvider(t)
			client := gosdk.Naming(t, []string{node.Addr()}, gosdk.As(harness.AdminUser, harness.AdminPassword))
			gosdk.Register(t, client, "stock", stock)
			cart.hears(dataID, content)
			cart.sees("stock", stock)
			gosdk.Deregister(t, client, "stock", stock)
			client.CloseClient()
		}
		// outliveToken makes changes until the token now in use has expired.
		outliveToken := func() {
			for end := time.Now().Add(ttl + 2*time.Second); time.Now().Before(end); time.Sleep(time.Second) {
				change()
			}
		}

		change()
		node.Restart()
		outliveToken()
		node.Run("auth", "rotate-key")
		outliveToken()
		node.WaitRegistered(service, provider)
	})
}
