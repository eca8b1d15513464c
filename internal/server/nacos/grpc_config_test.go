package nacos_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func TestConfigOnTheWire(t *testing.T) {
	c := start(t).dial(nacostest.Options{})
	const key, content = `"dataId":"a.yaml","group":"G","tenant":""`, "\ufeff a: 中 <&>\r\n\n"
	kind, body := raw(t, c, wire.TypeConfigQuery, `{`+key+`}`)
	require.Equal(t, "ConfigQueryResponse", kind, "absence is a typed failure")
	requireHas(t, `{"resultCode":500,"errorCode":300,"success":false}`, body)

	_, body = raw(t, c, wire.TypeConfigPublish, `{`+key+`,"content":"\ufeff a: 中 <&>\r\n\n","casMd5":null,
		"additionMap":{"type":"yaml","tag":"","betaIps":null,"encryptedDataKey":"k"}}`)
	requireHas(t, `{"success":true}`, body)

	_, body = raw(t, c, wire.TypeConfigQuery, `{"dataId":"a.yaml","group":"G","tenant":"public","tag":""}`)
	got := parse[wire.ConfigQueryResponse](t, body)
	require.Positive(t, got.LastModified)
	require.Equal(t, wire.ConfigQueryResponse{
		Response: wire.OK(), Content: content, MD5: digest(content), ContentType: "yaml", EncryptedDataKey: new("k"), LastModified: got.LastModified,
	}, got)
	require.NotContains(t, body, `"tag"`)

	for range 2 {
		kind, body = raw(t, c, wire.TypeConfigRemove, `{`+key+`}`)
		require.Equal(t, "ConfigRemoveResponse", kind)
		requireHas(t, `{"success":true}`, body)
	}
}

func TestCompareAndSet(t *testing.T) {
	c := start(t).dial(nacostest.Options{})
	swap := func(md5, content string) error {
		return c.Call(t.Context(), wire.TypeConfigPublish, wire.ConfigPublishRequest{Config: c.Config("a"), Content: content, CasMD5: md5}, nil)
	}
	require.NoError(t, swap(digest("anything"), "1"), "an absent config is created")
	require.NoError(t, swap(digest("1"), "2"))
	require.EqualError(t, swap(digest("1"), "3"), "ConfigPublishResponse 500: Cas publish fail, server md5 may have changed.")
}

func TestListenersAreAnsweredInTheirOwnSpelling(t *testing.T) {
	s := start(t)
	for _, tenant := range []string{"", "public"} {
		dataID, pushes := "for-"+tenant, make(chan wire.Config, 100)
		c := s.dial(nacostest.Options{Namespace: tenant, OnConfig: func(key wire.Config) { pushes <- key }})
		changed, err := c.Listen(t.Context(), dataID, "")
		require.NoError(t, err)
		require.False(t, changed, "the digest of a missing config is empty")
		_, err = c.Listen(t.Context(), "another", "")
		require.NoError(t, err)

		s.ok("POST /v1/cs/configs", "dataId", dataID, "group", "DEFAULT_GROUP", "content", "1")
		require.Equal(t, c.Config(dataID), receive(t, pushes), "a listen adds to the earlier ones")

		var answer wire.ConfigChangeBatchListenResponse
		require.NoError(t, c.Call(t.Context(), wire.TypeConfigBatchListen,
			wire.ConfigBatchListenRequest{Contexts: []wire.ConfigListenContext{{Config: c.Config(dataID)}}}, &answer))
		require.Equal(t, []wire.Config{c.Config(dataID)}, answer.ChangedConfigs)

		changed, err = c.Listen(t.Context(), dataID, digest("1"))
		require.NoError(t, err)
		require.False(t, changed)
		require.NoError(t, c.Remove(t.Context(), dataID))
		require.Equal(t, c.Config(dataID), receive(t, pushes))
	}
}

func TestGrayVersionsOverGRPC(t *testing.T) {
	s := start(t)
	plain, tester := s.dial(nacostest.Options{}), s.dial(nacostest.Options{ClientIP: "127.0.0.7"})
	labelled := s.dial(nacostest.Options{Labels: map[string]string{"app_Vipserver-Tag": "blue"}})
	for content, addition := range map[string]wire.StringMap{"main": nil, "beta": {"betaIps": "127.0.0.7,127.0.0.8"}, "blue": {"tag": "blue"}} {
		require.NoError(t, plain.Call(t.Context(), wire.TypeConfigPublish,
			wire.ConfigPublishRequest{Config: plain.Config("a"), Content: content, AdditionMap: addition}, nil))
	}
	for want, c := range map[string]*nacostest.Conn{"main": plain, "beta": tester, "blue": labelled} {
		got, err := c.Get(t.Context(), "a")
		require.NoError(t, err)
		require.Equal(t, want, got.Content)
		require.Equal(t, want == "beta", got.Beta)
		changed, err := c.Listen(t.Context(), "a", digest(want))
		require.NoError(t, err)
		require.False(t, changed, "listen and query disagree on %s", want)
	}
	_, body := raw(t, plain, wire.TypeConfigQuery, `{"dataId":"a","group":"DEFAULT_GROUP","tag":"blue"}`)
	requireHas(t, `{"content":"blue"}`, body)
	require.NotContains(t, body, `"tag"`)
	_, body = raw(t, plain, wire.TypeConfigQuery, `{"dataId":"a","group":"DEFAULT_GROUP","tag":"green"}`)
	requireHas(t, `{"errorCode":300}`, body)
}

func TestLargestConfigFitsHoweverItIsEscaped(t *testing.T) {
	const largest = 2 << 20
	s := start(t, func(settings *node.Settings) { settings.MaxConfigSize = largest })
	c, content := s.dial(nacostest.Options{}), "x"+strings.Repeat("\x01", largest-1)
	require.NoError(t, c.Publish(t.Context(), "by-grpc", content))
	require.Equal(t, "true", s.ok("POST /v1/cs/configs", "dataId", "by-http", "group", "DEFAULT_GROUP", "content", content))
	for _, dataID := range []string{"by-grpc", "by-http"} {
		require.Equal(t, digest(content), digest(s.ok("GET /v1/cs/configs?group=DEFAULT_GROUP&dataId="+dataID)))
	}
	require.ErrorContains(t, c.Publish(t.Context(), "over", strings.Repeat("x", largest+1)), "limit")
}

func TestTenMebibytesFitByDefault(t *testing.T) {
	c, content := start(t).dial(nacostest.Options{}), strings.Repeat("x", 10<<20)
	require.NoError(t, c.Publish(t.Context(), "a", content))
	got, err := c.Get(t.Context(), "a")
	require.NoError(t, err)
	require.Equal(t, digest(content), digest(got.Content))
}
