package nacos_test

import (
	"bytes"
	"mime/multipart"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// app is the query that names a config which the tests publish.
const app = "dataId=app.yaml&group=G"

func TestPublishGetDelete(t *testing.T) {
	s := start(t)
	const content = "\ufeff<script>a: 中; 100%+</script>\r\n "
	require.Equal(t, "config data not exist\n", s.send("GET /v1/cs/configs?"+app, "").body)
	s.fails(400, "content is blank", "POST /v1/cs/configs?"+app, "content", " ")
	require.Equal(t, "true", s.ok("POST /v1/cs/configs?"+app, "content", content, "type", "html", "appName", "shop", "desc", "d"))

	a := s.send("GET /v1/cs/configs?tenant=public&"+app, "")
	require.Equal(t, content, a.body)
	for name, want := range map[string]string{
		"Content-MD5": digest(content), "Config-Type": "html", "Content-Type": "text/plain;charset=UTF-8", "X-Content-Type-Options": "nosniff",
	} {
		require.Equal(t, want, a.header.Get(name), name)
	}

	a = s.send("POST /v1/cs/configs?"+app, "content=2", "casMd5", digest("other"))
	require.Equal(t, []any{500, "caused: Cas publish fail, server md5 may have changed.;"}, []any{a.status, a.body})
	require.Equal(t, "true", s.send("POST /v1/cs/configs?"+app, "content=2", "casMd5", digest(content)).body)
	s.has(`{"content":"2","type":"text","appName":"shop","desc":null,"tenant":""}`, "GET /v1/cs/configs?show=all&"+app)

	for range 2 {
		require.Equal(t, "true", s.ok("DELETE /v1/cs/configs?"+app))
		s.fails(404, "config data not exist", "GET /v1/cs/configs?"+app)
	}
	require.Empty(t, s.ok("GET /v1/cs/configs?show=all&"+app))
}

func (s server) poll(listens string, headers ...string) answer {
	s.t.Helper()
	return s.send("POST /v1/cs/configs/listener", encode("Listening-Configs", listens), append(headers, "Long-Pulling-Timeout", "120000")...)
}

func TestLongPoll(t *testing.T) {
	s := start(t)
	const blank, public = "app.yaml\x02G\x02\x01", "app.yaml\x02G\x02\x02public\x01"
	require.Empty(t, s.poll(blank, "Long-Pulling-Timeout-No-Hangup", "true").body, "an empty md5 matches a missing config")

	woken := make(chan string)
	go func() { woken <- s.poll("other\x02G\x02\x01" + public).body }()
	eventually(t, func() bool { return strings.Contains(s.ok("GET /v1/cs/configs/listener?"+app), "127.0.0.1") })
	s.has(`{"lisentersGroupkeyStatus":{"app.yaml+G":"","other+G":""}}`, "GET /v1/cs/listener?ip=127.0.0.1")
	s.ok("POST /v1/cs/configs?"+app, "content", "1")
	require.Equal(t, "app.yaml%02G%02public%01\n", receive(t, woken))

	require.Equal(t, "app.yaml%02G%01\n", s.poll(blank+"ignored tail").body)
	require.Equal(t, "app.yaml%02G%01\n", s.poll(url.QueryEscape(blank)).body, "the value is decoded twice")
	short := s.send("POST /v1/cs/configs/listener", encode("Listening-Configs", blank))
	require.Equal(t, []string{"", "app.yaml%02G%01"}, []string{short.body, short.header.Get("Probe-Modify-Response-New")})
	for _, bad := range []string{"", "a\x02G\x01", "a\x02G\x02\x02t\x02x\x01"} {
		require.Equal(t, "caused: invalid probeModify;", s.poll(bad).body)
	}
}

func TestStoppingNodeEndsLongPollsQuietly(t *testing.T) {
	s := start(t)
	ended := make(chan answer)
	go func() { ended <- s.poll("app.yaml\x02G\x02\x01") }()
	eventually(t, func() bool { return strings.Contains(s.ok("GET /v1/cs/configs/listener?"+app), "127.0.0.1") })
	require.NoError(t, s.Stop())
	a := receive(t, ended)
	require.Equal(t, []any{200, ""}, []any{a.status, a.body})
}

func TestSearch(t *testing.T) {
	s := start(t)
	for _, name := range []string{"b.yaml", "a.yaml", "c.json"} {
		s.ok("POST /v1/cs/configs?group=G&tenant=dev&dataId="+name, "content", "of "+name, "type", name[2:], "config_tags", "t,"+name)
	}
	const search = "GET /v1/cs/configs?tenant=dev&group=&pageSize=1&"
	s.has(`{"totalCount":2,"pageNumber":2,"pagesAvailable":2,"pageItems":[{"dataId":"b.yaml","tenant":"dev","content":"of b.yaml"}]}`,
		search+"search=blur&dataId=*.yaml&pageNo=2")
	s.has(`{"totalCount":2,"pageItems":[]}`, search+"search=blur&dataId=*.yaml&pageNo=3")
	s.has(`{"totalCount":0}`, search+"search=accurate&dataId=*.yaml")
	s.has(`{"totalCount":1}`, search+"search=blur&config_tags=c.json")
	s.has(`{"pageItems":[{"dataId":"c.json"}]}`, "GET /v2/cs/config/searchDetail?tenant=dev&config_detail=*json")
	s.has(`{"data":{"pageItems":[{"dataId":"c.json","groupName":"G","namespaceId":"dev"}]}}`, "GET /v3/admin/cs/config/list?namespaceId=dev&type=json")

	id := parse[[]struct{ ID string }](t, s.ok("GET /v1/cs/history/configs?tenant=dev"))[0].ID
	s.has(`{"code":200,"data":true}`, "DELETE /v1/cs/configs?delType=ids&ids="+id)
	s.has(`{"totalCount":2,"pageItems":[{"dataId":"b.yaml"}]}`, search+"search=blur")
}

func TestHistoryRowsHoldTheContentFromBefore(t *testing.T) {
	s := start(t)
	s.ok("POST /v1/cs/configs?"+app, "content", "1")
	s.ok("POST /v1/cs/configs?"+app, "content", "2")
	id := parse[struct{ ID string }](t, s.ok("GET /v1/cs/configs?show=all&"+app)).ID
	s.has(`{"opType":"U","content":"1"}`, "GET /v1/cs/history/previous?"+app+"&id="+id)
	s.ok("DELETE /v1/cs/configs?" + app)

	rows := parse[struct{ PageItems []struct{ ID string } }](t, s.ok("GET /v1/cs/history?search=accurate&"+app)).PageItems
	require.Len(t, rows, 3)
	for n, want := range []string{`{"opType":"D","content":"2"}`, `{"opType":"U","content":"1"}`, `{"opType":"I","content":"1"}`} {
		s.has(want, "GET /v1/cs/history?"+app+"&nid="+rows[n].ID)
		s.has(`{"data":`+want+`}`, "GET /v3/admin/cs/history?dataId=app.yaml&groupName=G&nid="+rows[n].ID)
	}
	require.Empty(t, s.ok("GET /v1/cs/history?dataId=other&group=G&nid="+rows[0].ID))
}

func TestBetaAndTag(t *testing.T) {
	s := start(t)
	s.ok("POST /v1/cs/configs?"+app, "content", "main")
	s.ok("POST /v1/cs/configs?tag=blue&"+app, "content", "blue")
	require.Equal(t, "blue", s.ok("GET /v1/cs/configs?tag=blue&"+app))
	require.Equal(t, "blue", s.send("GET /v1/cs/configs?"+app, "", "Vipserver-Tag", "blue").body)
	require.Equal(t, "main", s.send("GET /v1/cs/configs?"+app, "", "Vipserver-Tag", "green").body)
	s.fails(404, "not exist", "GET /v1/cs/configs?tag=green&"+app)

	s.has(`{"code":200,"data":null}`, "GET /v1/cs/configs?beta=true&"+app)
	require.Equal(t, "true", s.send("POST /v1/cs/configs?"+app, "content=beta", "betaIps", "127.0.0.1, 127.0.0.2").body)
	a := s.send("GET /v1/cs/configs?"+app, "")
	require.Equal(t, []string{"beta", "true"}, []string{a.body, a.header.Get("isBeta")})
	require.NotEmpty(t, s.poll("app.yaml\x02G\x02"+digest("main")+"\x01").body)
	s.has(`{"data":{"content":"beta","betaIps":"127.0.0.1,127.0.0.2"}}`, "GET /v1/cs/configs?beta=true&"+app)
	s.has(`{"data":{"content":"beta","grayName":"beta"}}`, "GET /v3/admin/cs/config/beta?dataId=app.yaml&groupName=G")
	s.has(`{"message":"stop beta ok","data":true}`, "DELETE /v1/cs/configs?beta=true&"+app)
	require.Equal(t, "main", s.ok("GET /v1/cs/configs?"+app))
}

func (s server) upload(line, file string) string {
	s.t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	part, err := form.CreateFormFile("file", "configs.zip")
	require.NoError(s.t, err)
	_, err = part.Write([]byte(file))
	require.NoError(s.t, err)
	require.NoError(s.t, form.Close())
	return s.send(line, body.String(), "Content-Type", form.FormDataContentType()).body
}

func TestExportImportClone(t *testing.T) {
	s := start(t)
	s.ok("POST /v1/cs/configs?"+app, "content", "a: 1\r\n", "type", "yaml", "desc", "d", "appName", "shop")
	typed, plain := s.ok("GET /v1/cs/configs?exportV2=true&ids="), s.ok("GET /v1/cs/configs?export=true&ids=")
	const into = "POST /v1/cs/configs?import=true&namespace=dev"
	requireHas(t, `{"code":100001}`, s.upload(into, typed))
	s.ok("POST /v1/console/namespaces?customNamespaceId=dev&namespaceName=Dev")
	requireHas(t, `{"code":100004}`, s.upload(into, "no zip"))
	requireHas(t, `{"code":200,"data":{"succCount":1,"skipCount":0}}`, s.upload(into, typed))
	s.has(`{"content":"a: 1\r\n","type":"yaml","desc":"d","appName":"shop"}`, "GET /v1/cs/configs?show=all&tenant=dev&"+app)
	requireHas(t, `{"data":{"succCount":0,"failData":[{"dataId":"app.yaml","group":"G"}]}}`, s.upload(into, plain))
	requireHas(t, `{"data":{"skipCount":1}}`, s.upload(into+"&policy=SKIP", plain))
	requireHas(t, `{"code":0,"data":{"succCount":1}}`, s.upload("POST /v3/admin/cs/config/import?namespaceId=dev&policy=OVERWRITE", plain))

	id := parse[struct{ ID string }](t, s.ok("GET /v1/cs/configs?show=all&"+app)).ID
	for line, items := range map[string]string{
		"POST /v1/cs/configs?clone=true&tenant=dev":      `[{"cfgId":"` + id + `","dataId":"one"}]`,
		"POST /v3/admin/cs/config/clone?namespaceId=dev": `[{"configId":` + id + `,"targetDataId":"two"}]`,
	} {
		requireHas(t, `{"data":{"succCount":1}}`, s.send(line, items, "Content-Type", "application/json").body)
	}
	s.has(`[{"dataId":"app.yaml"},{"dataId":"one"},{"dataId":"two"}]`, "GET /v1/cs/history/configs?tenant=dev")
	s.has(`{"code":0,"message":"success","data":[{"dataId":"app.yaml"},{"dataId":"one"},{"dataId":"two"}]}`, "GET /v2/cs/history/configs?namespaceId=dev")
}

func TestV2AndV3Config(t *testing.T) {
	s := start(t)
	const v3 = "dataId=app.yaml&groupName=G"
	s.fails(404, `{"code":20004,"message":"resource not found","data":"config data not exist"}`, "GET /v2/cs/config?"+app)
	s.has(`{"code":20004}`, "GET /v3/client/cs/config?"+v3)
	s.has(`{"code":0,"data":true}`, "POST /v2/cs/config?"+app, "content", "1", "configTags", "a,b", "srcUser", "ci")
	s.has(`{"data":"1"}`, "GET /v2/cs/config?namespaceId=public&"+app)
	s.has(`{"data":{"resultCode":200,"content":"1","md5":"`+digest("1")+`"}}`, "GET /v3/client/cs/config?"+v3)
	s.has(`{"data":{"namespaceId":"public","groupName":"G","configTags":"a,b","createUser":"ci"}}`, "GET /v3/admin/cs/config?"+v3)
	s.fails(400, "groupName", "GET /v3/admin/cs/config?"+app)
	s.has(`{"data":true}`, "DELETE /v3/admin/cs/config?"+v3)
	s.has(`{"data":{"totalCount":2}}`, "GET /v2/cs/history/list?"+app)
}

func TestNamespaces(t *testing.T) {
	s := start(t)
	const path = "/v1/console/namespaces"
	for _, want := range []string{"true", "false"} {
		require.Equal(t, want, s.ok("POST "+path, "customNamespaceId", "dev", "namespaceName", "Dev"))
	}
	s.fails(400, `"code":22000`, "POST /v2/console/namespace?namespaceId=dev&namespaceName=Dev")
	require.Equal(t, "true", s.ok("PUT "+path, "namespace", "dev", "namespaceShowName", "Develop", "namespaceDesc", "d"))
	s.ok("POST /v1/cs/configs?tenant=dev&"+app, "content", "1")
	s.has(`{"code":200,"data":[{"namespace":"","namespaceShowName":"public","type":0},
		{"namespace":"dev","namespaceShowName":"Develop","namespaceDesc":"d","configCount":1,"type":2}]}`, "GET "+path)
	s.has(`{"data":[{"namespace":"public"},{"namespace":"dev"}]}`, "GET /v3/admin/core/namespace/list")
	s.has(`{"namespace":"dev"}`, "GET "+path+"?show=all&namespaceId=dev")
	s.has(`{"data":1}`, "GET /v3/admin/core/namespace/check?namespaceId=dev")
	require.Equal(t, "true", s.ok("DELETE "+path+"?namespaceId=dev"))
	require.Equal(t, "false", s.ok("GET "+path+"?checkNamespaceIdExist=true&customNamespaceId=dev"))
	require.Equal(t, "1", s.ok("GET /v1/cs/configs?tenant=dev&"+app))
}

func TestABetaRestsWhileItsConfigIsDeleted(t *testing.T) {
	s := start(t)
	beta := func(content string) {
		require.Equal(t, "true", s.send("POST /v1/cs/configs?"+app, "content="+content, "betaIps", "127.0.0.1").body)
	}
	s.ok("POST /v1/cs/configs?"+app, "content", "main")
	beta("one")
	s.ok("DELETE /v1/cs/configs?" + app)
	require.NotEmpty(t, s.poll("app.yaml\x02G\x02"+digest("one")+"\x01").body)
	s.Restart()
	s.fails(404, "config data not exist", "GET /v1/cs/configs?"+app)
	s.has(`{"data":{"content":"one"}}`, "GET /v1/cs/configs?beta=true&"+app)

	s.ok("POST /v1/cs/configs?"+app, "content", "main")
	require.Equal(t, "one", s.ok("GET /v1/cs/configs?"+app))
	s.ok("DELETE /v1/cs/configs?" + app)
	beta("two")
	require.Equal(t, "two", s.ok("GET /v1/cs/configs?"+app))
}

func TestAListMayRepeatItsParameter(t *testing.T) {
	s := start(t)
	var ids []string
	for _, name := range []string{"a", "b", "c", "d", "kept"} {
		s.ok("POST /v1/cs/configs?group=G&content=x&dataId=" + name)
		ids = append(ids, parse[struct{ ID string }](t, s.ok("GET /v1/cs/configs?show=all&group=G&dataId="+name)).ID)
	}
	s.ok("DELETE /v1/cs/configs?delType=ids&ids="+ids[0]+"&ids="+ids[1]+","+ids[2], "ids", ids[3])
	s.has(`{"pageItems":[{"dataId":"kept"}]}`, "GET /v1/cs/configs?search=blur")
	s.fails(400, "limit of 10000 parameters", "DELETE /v1/cs/configs?delType=ids"+strings.Repeat("&ids=1", 10_000))
}

func TestRefusalsThatScriptsMatchHaveTheTextsOfNacos(t *testing.T) {
	s := start(t)
	const characters = "' is illegal, illegal characters should not appear in the param.\r\n"
	long := strings.Repeat("n", 5000)
	for line, want := range map[string]string{
		"GET /v1/cs/configs?group=G&dataId=a/b":                      "Param 'dataId" + characters,
		"GET /v2/cs/config?group=G/H&dataId=a":                       "Param 'group" + characters,
		"GET /v3/admin/cs/config?groupName=G&dataId=a&namespaceId=/": "Param 'namespaceId/tenant" + characters,
		"POST /v2/ns/instance?" + cart + "&clusterName=a,b":          "Param 'cluster" + characters,
		"POST /v2/ns/instance?serviceName=a&ip=127.0.0.1&port=65536": "Param 'port' is illegal, the value should be between 0 and 65535.\r\n",
		"GET /v1/ns/instance/list?serviceName=" + long:               "Param 'serviceName' is illegal, the param length should not exceed ",
		"GET /v1/cs/configs?group=G&dataId=":                         "caused: invalid dataId : ;",
		"POST /v1/cs/configs?group=G&dataId=a&content=":              "caused: content is blank : ;",
		"GET /v1/ns/service":                                         "Parameter 'serviceName' is missing",
	} {
		a := s.send(line, "")
		require.Equal(t, 400, a.status, "%.80s", line)
		require.True(t, strings.HasPrefix(a.body, want), "%.80s: %s", line, a.body)
	}
}
