package features_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

func TestGrayVersionsReachOnlyTheirClients(t *testing.T) {
	t.Parallel()
	java, nodes := startJVM(t), harness.StartCluster(t, 3)
	const dataID = "cart.yaml"
	publisher := gosdk.Config(t, []string{nodes[0].Addr()})
	publishGray := func(version vo.ConfigParam) {
		version.DataId, version.Group = dataID, harness.Group
		harness.Eventually(t, "publishing "+version.Content, func() error {
			_, err := publisher.PublishConfig(version)
			return err
		})
	}
	java.do("set", "java", "serverAddr="+nodes[1].Addr())
	java.do("listen", "java", dataID)
	java.do("set", "blue-java", "serverAddr="+nodes[2].Addr(), "nacos.app.conn.labels=Vipserver-Tag=blue")
	java.do("listen", "blue-java", dataID)
	plainGo := gosdk.Listen(t, gosdk.Config(t, []string{nodes[2].Addr()}), dataID)
	blueGo := gosdk.Listen(t, gosdk.Config(t, []string{nodes[1].Addr()}, func(c *constant.ClientConfig) {
		c.AppConnLabels = map[string]string{"Vipserver-Tag": "blue"}
	}), dataID)
	expect := func(javaHas, blueJavaHas, goHas, blueGoHas string) {
		t.Helper()
		java.sees("java", javaHas)
		java.sees("blue-java", blueJavaHas)
		plainGo.Wait(goHas)
		blueGo.Wait(blueGoHas)
	}

	publish(t, nodes[0], dataID, "first")
	expect("first", "first", "first", "first")
	publishGray(vo.ConfigParam{Content: "blue", Tag: "blue"})
	expect("first", "blue", "first", "blue")
	publishGray(vo.ConfigParam{Content: "beta", BetaIps: harness.IP() + "," + java.ip})
	expect("beta", "beta", "first", "blue")
	publish(t, nodes[1], dataID, "second")
	expect("beta", "beta", "second", "blue")

	config := url.Values{"dataId": {dataID}, "group": {harness.Group}}
	change(t, nodes[2], http.MethodDelete, "/cs/configs?beta=true", config)
	expect("second", "blue", "second", "blue")
	change(t, nodes[2], http.MethodDelete, "/cs/configs?tag=blue", config)
	expect("second", "second", "second", "second")
	require.Equal(t, [][]string{{"first"}, {"second"}}, plainGo.History())
	require.Equal(t, [][]string{{"first"}, {"blue"}, {"second"}}, blueGo.History())
}
