package message_test

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/message"
)

var english, chinese = message.Load(fstest.MapFS{"more/more.txt": {Data: []byte(
	"test.count | {n} file ~ {n} files | {n} 个文件\n" +
		"test.both | {1:q} has {2}, as in {\"a\":1} | {2}属于 {1:q}\n",
)}})

func TestArgumentsAreFilledInOnceAndTranslatedWithTheirMessage(t *testing.T) {
	m := message.New("test.both", "{2}\n", message.Join("join.comma", message.New("test.count", 1), message.New("test.count", 1200)))
	assert.Equal(t, `"{2}\n" has 1 file, 1,200 files, as in {"a":1}`, english.Render(m))
	assert.Equal(t, `1 个文件、1,200 个文件属于 "{2}\n"`, chinese.Render(m))
}

func TestAWordFollowsItsNumber(t *testing.T) {
	assert.Equal(t, "1 version was erased from the history of 2 configs", english.Format("config.event-purged", 1, 2))
	assert.Equal(t, "0 versions were erased from the history of 1 config", english.Format("config.event-purged", 0, 1))
}

func TestADetailKeepsItsCodeBesideTheEnglish(t *testing.T) {
	type event struct{ message.Detail }
	raw, err := json.Marshal(event{message.NewDetail("request.cut-short")})
	require.NoError(t, err)
	assert.Contains(t, string(raw), `"detail":"the request was cut short`)
	for stored, want := range map[string]string{
		string(raw):                        "请求被中断：节点可能正在停止",
		`{"detail":"of an older version"}`: "of an older version",
		`{"detail":"of a newer version","detailCode":"new","detailArgs":[{"text":"1"}]}`: "of a newer version",
	} {
		var read event
		require.NoError(t, json.Unmarshal([]byte(stored), &read))
		assert.Equal(t, want, chinese.Render(read))
	}
}

func TestALongArgumentIsCut(t *testing.T) {
	assert.Less(t, len(message.New("test.count", strings.Repeat("长", 1<<20)).Args[0].Text), 2000)
}
