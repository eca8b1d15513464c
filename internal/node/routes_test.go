package node_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/archive"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/api"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/httpapi"
)

// samples are values for parameters and fields, by name, that point a request
// at the payment team's config or service.
var samples = map[string]string{
	"dataId": "payment", "serviceName": "payment", "service": "payment", "key": "PAY@@payment",
	"group": "PAY", "groupName": "PAY", "namespace": "public", "namespaceId": "public",
	"ip": paymentIP, "port": "8080", "address": paymentIP + ":8080", "clusterName": "DEFAULT", "clientId": "c",
	"healthy": "false", "weight": "2", "metadata": "a=b", "protectThreshold": "0.5",
	"checkPort": "1", "useInstancePort4Check": "true", "healthChecker": `{"type":"NONE"}`,
	"content": "overwritten", "nid": "1", "id": "1", "ids": "1,2,3,4,5,6,7,8,9", "pageNo": "1", "pageSize": "100",
	"Listening-Configs": "payment\x02PAY\x02\x01", "namespaceName": "n", "namespaceShowName": "n",
	"username": "nacos", "user": "nacos", "password": "guess", "newPassword": "mine",
	"role": "r", "resource": "*", "action": "rw",
	"entry": "pushEnabled", "value": "false", "connectionId": "c", "count": "0",
}

// A probe is a well-formed request to one HTTP route.
type probe struct {
	route, line, body string
	rule              ops.Access
	// refusal is the status that a caller without a login must get.
	refusal int
	// forApplications is whether observe mode may let a stranger through.
	forApplications bool
}

func (p probe) send(v visitor, headers ...string) (int, string) {
	v.t.Helper()
	return v.ask(p.line, p.body, append(headers, "Content-Type", "application/json")...)
}

// allProbes takes the routes from the protocols' own tables.
func allProbes(t testing.TB, n *nodetest.Node) []probe {
	probes := append(apiProbes(t, n), probe{route: "GET /metrics", line: "GET /metrics", rule: ops.Filtered, refusal: 401})
	for _, route := range httpapi.Routes() {
		query := url.Values{}
		for name, value := range samples {
			query.Set(name, value)
		}
		if !strings.Contains(route.Path, "/auth/") { // Elsewhere these would be credentials.
			query.Del("username")
			query.Del("password")
		}
		if name, value, ok := strings.Cut(route.When, "="); ok {
			query.Set(name, value)
		}
		if strings.HasSuffix(route.Path, "/") {
			route.Path += "any"
		}
		line := cmp.Or(route.Method, "GET") + " /nacos" + fillPath(route.Path) + "?" + query.Encode()
		probes = append(probes, probe{route: route.String(), line: line, rule: route.Access, refusal: 403, forApplications: !administrative.MatchString(route.String())})
	}
	for i, p := range probes {
		switch {
		case strings.Contains(p.route, "import"), strings.Contains(p.route, "configs/recover"):
			probes[i].body = paymentArchive(t)
		case strings.Contains(p.route, "clone"):
			probes[i].body = `[{"cfgId":1},{"cfgId":2},{"cfgId":3}]`
		}
	}
	return probes
}

func paymentArchive(t testing.TB) string {
	doc := config.Document{Content: "overwritten"}
	doc.Key = config.Key{Namespace: "public", Group: "PAY", DataID: "payment"}
	doc.Type = "text"
	var file strings.Builder
	w := archive.NewWriter(&file, archive.Typed)
	require.NoError(t, errors.Join(w.Add(&config.Config{Key: doc.Key}, doc), w.Close()))
	return file.String()
}

var administrative = regexp.MustCompile(`/auth/|history$|export|import|clone|/ns/client/list|^(POST|PUT|DELETE) .*(namespace|/service$|/cluster$)`)

var pathVariable = regexp.MustCompile(`\{[^}]*\}`)

func fillPath(pattern string) string {
	return pathVariable.ReplaceAllStringFunc(pattern, func(name string) string {
		return cmp.Or(samples[strings.Trim(name, "{}.")], "1")
	})
}

// schema is as much of JSON Schema as it takes to make up a valid value.
type schema struct {
	Ref        string `json:"$ref"`
	Type       any
	Enum       []any
	Required   []string
	Properties map[string]schema
	Items      *schema
}

type openAPI struct {
	Components struct{ Schemas map[string]schema }
	Paths      map[string]map[string]struct {
		Access          ops.Access `json:"x-access"`
		ForApplications bool       `json:"x-for-applications"`
		Parameters      []struct {
			Name, In string
			Required bool
			Schema   schema
		}
		RequestBody struct {
			Content map[string]struct{ Schema schema }
		}
	}
}

func (d *openAPI) sample(name string, s schema) any {
	kind := fmt.Sprint(s.Type)
	switch {
	case s.Ref != "":
		return d.sample(name, d.Components.Schemas[path.Base(s.Ref)])
	case len(s.Enum) > 0:
		return s.Enum[0]
	case strings.Contains(kind, "object"):
		object := map[string]any{}
		for _, field := range s.Required {
			object[field] = d.sample(field, s.Properties[field])
		}
		return object
	case s.Items != nil:
		return []any{d.sample(name, *s.Items)}
	case strings.Contains(kind, "boolean"):
		return true
	case strings.Contains(kind, "string"):
		return cmp.Or(samples[name], "1s")
	default:
		return 1
	}
}

// apiProbes reads the OpenAPI document, which has every route however it was added.
func apiProbes(t testing.TB, n *nodetest.Node) (probes []probe) {
	rules := map[ops.Access]ops.Access{
		ops.Public: ops.Public, ops.Filtered: ops.Filtered, ops.Read: ops.Read,
		ops.Write: ops.Write, ops.Operate: ops.Write, ops.Admin: ops.Admin,
	}
	var document openAPI
	_, text := visitor{t: t, node: n}.ask("GET "+api.Prefix+"/openapi.json", "")
	require.NoError(t, json.Unmarshal([]byte(text), &document))
	for route, methods := range document.Paths {
		for method, operation := range methods {
			method, query := strings.ToUpper(method), url.Values{}
			for _, p := range operation.Parameters {
				if p.In == "query" && (p.Required || slices.Contains([]string{"group", "service", "address"}, p.Name)) {
					query.Set(p.Name, strings.Trim(fmt.Sprint(document.sample(p.Name, p.Schema)), "[]"))
				}
			}
			var body []byte
			for _, content := range operation.RequestBody.Content {
				body, _ = json.Marshal(document.sample("", content.Schema))
			}
			probes = append(probes, probe{
				route: method + " " + route, line: method + " " + fillPath(route) + "?" + query.Encode(), body: string(body),
				rule: rules[operation.Access], refusal: 401, forApplications: operation.ForApplications,
			})
		}
	}
	require.Len(t, probes, len(api.New(n.Ops(), nil).Routes()))
	return probes
}

// everyField is a body that suits any gRPC request type, about the payment team's things.
func everyField(requestType string) []byte {
	instance := fmt.Sprintf(`{"ip":%q,"port":8080,"weight":1}`, paymentIP)
	verb := "registerInstance"
	if strings.HasPrefix(requestType, "Batch") {
		verb = "batchRegisterInstance"
	}
	return fmt.Appendf(nil, `{"namespace":"public","groupName":"PAY","serviceName":"payment","subscribe":true,
		"type":%q,"instance":%s,"instances":[%[2]s],"pageNo":1,"pageSize":100,
		"dataId":"payment","group":"PAY","content":"overwritten",
		"listen":true,"configListenContexts":[{"dataId":"payment","group":"PAY","md5":""}],
		"groupKeyPattern":"public>>*>>*","watchType":"WATCH","receivedGroupKeys":[],"initializing":true,
		"lockInstance":{"key":"payment","expiredTime":1000,"lockType":"NACOS_LOCK"},"lockOperationEnum":"ACQUIRE"}`, verb, instance)
}
