package nacos_test

import (
	"crypto/md5"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// patience is how long a test waits for what takes milliseconds on an idle machine.
const patience = time.Minute

// A server is a whole node, with the means to talk to it as Nacos clients do.
type server struct {
	*nodetest.Node
	t *testing.T
}

func start(t *testing.T, changes ...func(*node.Settings)) server {
	t.Helper()
	t.Parallel()
	return server{Node: nodetest.Start(t, changes...), t: t}
}

func (s server) dial(opts nacostest.Options) *nacostest.Conn {
	s.t.Helper()
	c, err := nacostest.Dial(s.t.Context(), s.GRPCAddress(), opts)
	require.NoError(s.t, err)
	s.t.Cleanup(c.Close)
	return c
}

// raw makes a gRPC call and returns the answer's type and JSON.
func raw(t *testing.T, c *nacostest.Conn, requestType, body string) (string, string) {
	t.Helper()
	answer, err := c.Raw(t.Context(), requestType, []byte(body))
	require.NoError(t, err)
	return answer.Type, string(answer.Body)
}

type answer struct {
	status int
	header http.Header
	body   string
}

// send makes a request such as "GET /v1/ns/service?serviceName=a". The body is a
// form unless the headers, given as names and values, say otherwise.
func (s server) send(line, body string, headers ...string) answer {
	s.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL()+"/nacos"+target, strings.NewReader(body))
	require.NoError(s.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded; charset=utf8")
	for n := 0; n < len(headers); n += 2 {
		request.Header.Set(headers[n], headers[n+1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return answer{response.StatusCode, response.Header, string(content)}
}

// ok makes a request that must succeed and returns the body.
func (s server) ok(line string, form ...string) string {
	s.t.Helper()
	a := s.send(line, encode(form...))
	require.Equal(s.t, http.StatusOK, a.status, "%s: %s", line, a.body)
	return a.body
}

// fails makes a request that must fail with a status and a text in its body.
func (s server) fails(status int, text, line string, form ...string) {
	s.t.Helper()
	a := s.send(line, encode(form...))
	require.Equal(s.t, status, a.status, "%s: %s", line, a.body)
	require.Contains(s.t, a.body, text, line)
}

// has makes a request whose JSON answer must hold at least what want does.
func (s server) has(want, line string, form ...string) {
	s.t.Helper()
	requireHas(s.t, want, s.ok(line, form...))
}

// encode makes a form of names and values.
func encode(pairs ...string) string {
	form := url.Values{}
	for n := 0; n < len(pairs); n += 2 {
		form.Add(pairs[n], pairs[n+1])
	}
	return form.Encode()
}

func parse[T any](t *testing.T, text string) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &v), text)
	return v
}

// requireHas compares two JSON texts, overlooking members that want does not name.
func requireHas(t *testing.T, want, got string) {
	t.Helper()
	wanted := parse[any](t, want)
	require.Equal(t, wanted, narrow(parse[any](t, got), wanted), got)
}

func narrow(got, want any) any {
	switch got := got.(type) {
	case map[string]any:
		if want, ok := want.(map[string]any); ok && len(want) > 0 {
			for name, value := range got {
				if _, named := want[name]; named {
					got[name] = narrow(value, want[name])
				} else {
					delete(got, name)
				}
			}
		}
	case []any:
		if want, ok := want.([]any); ok {
			for n := range min(len(got), len(want)) {
				got[n] = narrow(got[n], want[n])
			}
		}
	}
	return got
}

func digest(content string) string { return fmt.Sprintf("%x", md5.Sum([]byte(content))) }

func eventually(t *testing.T, condition func() bool, why ...any) {
	t.Helper()
	require.Eventually(t, condition, patience, 5*time.Millisecond, why...)
}

func receive[T any](t testing.TB, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(patience):
		require.FailNow(t, "nothing arrived")
	}
	return v
}

func addresses(list wire.ServiceInfo) []string {
	addrs := []string{}
	for _, host := range list.Hosts {
		addrs = append(addrs, host.Addr())
	}
	return addrs
}

// A cache keeps a list as the Go SDK does: only if its stamp is higher.
type cache struct {
	mu   sync.Mutex
	list wire.ServiceInfo
}

func (c *cache) put(list wire.ServiceInfo) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if list.LastRefTime > c.list.LastRefTime {
		c.list = list
	}
}

func (c *cache) get() wire.ServiceInfo {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.list
}

// subscribe connects a client that follows one service.
func (s server) subscribe(service string) *cache {
	s.t.Helper()
	c := new(cache)
	list, err := s.dial(nacostest.Options{OnService: c.put}).Subscribe(s.t.Context(), service)
	require.NoError(s.t, err)
	c.put(list)
	return c
}
