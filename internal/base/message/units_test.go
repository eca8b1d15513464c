package message_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rollcall-registry/rollcall/internal/base/message"
)

func TestDurationsAndFlagsAreTranslatedAndUsersTextIsNot(t *testing.T) {
	english, chinese := message.Load()
	for d, want := range map[time.Duration]string{
		90 * time.Second: "1 分钟 30 秒", time.Hour: "1 小时", 0: "0 秒", 1500 * time.Millisecond: "1.5 秒", 200 * time.Millisecond: "200 毫秒",
	} {
		m := message.New("report.last-beat", d)
		assert.Equal(t, "last beat "+d.String()+" ago", english.Render(m))
		assert.Equal(t, "最近一次心跳在 "+want+"前", chinese.Render(m))
	}
	assert.Equal(t, "启用=否", chinese.Format("naming.edit-enabled", false))
	assert.Equal(t, "服务 5m 不存在", chinese.Format("services.no-such", "5m"))
}
