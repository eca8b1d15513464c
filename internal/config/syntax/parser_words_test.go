package syntax

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/message"
)

func TestAParsersMistakesAreToldInChinese(t *testing.T) {
	_, chinese := message.Load()
	for _, c := range []struct{ kind, text, want string }{
		{"yaml", "a: b: c", "此处不能出现键值对"},
		{"yaml", "a:\n    b: 1\n  c: 2", "缩进"},
		{"yaml", "a: [1, 2", "缺少 ',' 或 ']'"},
		{"yaml", "a: *b", "锚点 b 未定义"},
		{"yaml", "a: @b", "加上引号"},
		{"yaml", `a: "b`, "没有闭合"},
		{"yaml", "%YAML 3.0\n---\na: 1", "语法错误"},
		{"json", `{"a": 1 "b": 2}`, `'"' 之前缺少逗号`},
		{"json", `{"a": 1,}`, "而不是 '}'"},
		{"json", `{"a": 1`, "没有闭合"},
		{"toml", "a = 1\na = 2", "a 已经定义过"},
		{"toml", "a 1", "缺少 '='"},
		{"toml", "a = 2024-13-45", "日期"},
		{"xml", "<a></b>", "元素 <a> 却以 </b> 结束"},
		{"xml", "<a>&b</a>", "&b 不是有效的实体"},
	} {
		problem := Check(c.kind, c.text)
		require.NotNil(t, problem, c.text)
		assert.Contains(t, chinese.Render(problem), c.want, problem)
		assert.NotRegexp(t, `[a-z]{2} [a-z]{2}`, chinese.Render(problem))
	}
	assert.Contains(t, Check("yaml", "a: b: c").String(), "mapping values are not allowed")
}
