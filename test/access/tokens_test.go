// Package access_test runs a real SDK through what happens to tokens.
package access_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

func TestSDKMissesNothingThroughExpiryRestartAndRotation(t *testing.T) {
	const ttl = 20 * time.Second
	n := harness.StartNode(t, harness.WithAuth(), harness.WithArgs("--token-ttl", ttl.String()))
	n.Env = append(n.Env, "ROLLCALL_USERNAME="+harness.AdminUser, "ROLLCALL_PASSWORD="+harness.AdminPassword)
	_, body, err := n.Do(http.MethodPost, "/nacos/v1/auth/login", nil)
	require.NoError(t, err)
	var first struct{ AccessToken string }
	require.NoError(t, json.Unmarshal([]byte(body), &first))
	read := func() (int, string, error) {
		return n.Do(http.MethodGet, "/nacos/v1/cs/configs", url.Values{
			"dataId": {"cart.yaml"}, "group": {harness.Group}, "accessToken": {first.AccessToken},
		})
	}

	login, addrs := gosdk.As(harness.AdminUser, harness.AdminPassword), []string{n.Addr()}
	configs, naming := gosdk.Config(t, addrs, login), gosdk.Naming(t, addrs, login)
	loggedIn := time.Now()
	config, service := gosdk.Listen(t, configs, "cart.yaml"), gosdk.Subscribe(t, naming, "cart")
	var providers []string
	change := func(content string) {
		require.NoError(t, n.Publish("cart.yaml", content))
		p := harness.NewProvider(t)
		status, body, err := n.Do(http.MethodPost, "/nacos/v1/ns/instance", url.Values{
			"serviceName": {"cart"}, "ip": {p.IP}, "port": {fmt.Sprint(p.Port)}, "ephemeral": {"false"},
		})
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, status, body)
		providers = append(providers, p.Addr)
		config.Wait(content)
		service.Wait(providers...)
	}

	change("at first")
	n.Run("auth", "rotate-key")
	change("after the rotation")
	n.Restart()
	change("after the restart")
	time.Sleep(time.Until(loggedIn.Add(ttl + time.Second)))
	change("after the first tokens expired")

	status, body, err := read()
	require.NoError(t, err)
	require.Equal(t, http.StatusForbidden, status)
	require.Contains(t, body, "token expired!")
}
