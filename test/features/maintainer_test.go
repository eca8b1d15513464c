package features_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

// The expectations are in java/Maintainer.java.
func TestMaintainerSDK(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t, 3, harness.WithAuth())
	cmd := javaCommand(t, "Maintainer", "nacos-maintainer-client", "3.1.0", "-Dfile.encoding=UTF-8", "-Dip="+harness.IP(),
		"-DserverAddr="+nodes[0].Addr(), "-Dusername="+harness.AdminUser, "-Dpassword="+harness.AdminPassword)

	elsewhere, login := []string{nodes[1].Addr()}, gosdk.As(harness.AdminUser, harness.AdminPassword)
	client, provider := gosdk.Naming(t, elsewhere, login), harness.NewProvider(t)
	gosdk.Register(t, client, "live", provider)
	gosdk.Subscribe(t, client, "live").Wait(provider.Addr)
	listener := gosdk.Listen(t, gosdk.Config(t, elsewhere, login), "live.yaml")
	publish(t, nodes[0], "live.yaml", "a: 1")
	listener.Wait("a: 1")
	nodes[0].WaitHealthy("live", provider.Addr)

	require.Zero(t, harness.StartProcess(t, cmd, harness.NewLog(t, "the maintainer SDK")).Wait(), "calls with a wrong result")
}
