package console_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestTheClustersProblemsAndEventsAreShownInChinese(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 3, withAuth("on"))
	s := siteOf(t, nodes[0])
	s.addUser("cart", "*", auth.Read)
	admin := s.login(auth.FirstAdmin).with("Accept-Language", "zh-CN")
	require.NoError(t, nodes[2].Stop())

	for path, wanted := range map[string][]string{
		"/cluster":  {nodes[2].Settings.Listen + " 没有响应", "届时只剩 1 个"},
		"/timeline": {"授予用户", "已初始化管理员", "已生成第一个签名密钥"},
	} {
		for _, words := range wanted {
			require.Eventually(t, func() bool { return strings.Contains(admin.get(path).body, words) }, time.Minute, 100*time.Millisecond, words)
		}
		require.NotRegexp(t, "does not answer|durable writes|to user|was set up", admin.get(path).body)
	}
}
