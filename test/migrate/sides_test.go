// Package migrate_test moves data and fleets into Rollcall, and back. The old
// side is another Rollcall, unless NACOS_ADDR names a running Nacos, whose
// administrator nacos has the password NACOS_PASSWORD. The tests leave data there.
package migrate_test

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// A server is one side, with auth on, as its administrator uses it.
type server struct {
	t                     *testing.T
	addr, password, token string
	// major is the version of Nacos, or 2 for a Rollcall.
	major int
	// node is nil for a real Nacos.
	node *harness.Node
}

// A move is the two sides of one test.
type move struct {
	t          *testing.T
	old, fresh *server
	// suffix keeps the names of this test apart from all else on a real Nacos.
	suffix string
}

// parallelUnlessShared runs one test at a time on a real Nacos, since a bridge takes all that is there.
func parallelUnlessShared(t *testing.T) {
	if os.Getenv("NACOS_ADDR") == "" {
		t.Parallel()
	}
}

func newMove(t *testing.T) *move {
	t.Helper()
	m := &move{t: t, suffix: "-" + strings.ToLower(rand.Text()[:6])}
	parallelUnlessShared(t)
	if addr := os.Getenv("NACOS_ADDR"); addr != "" {
		m.old = (&server{t: t, addr: addr, password: os.Getenv("NACOS_PASSWORD")}).connect()
	} else {
		m.old = startRollcall(t)
	}
	m.fresh = startRollcall(t)
	m.fresh.node.Env = append(m.fresh.node.Env, "ROLLCALL_FROM_USERNAME="+harness.AdminUser, "ROLLCALL_FROM_PASSWORD="+m.old.password)
	return m
}

func startRollcall(t *testing.T) *server {
	n := harness.StartNode(t, harness.WithAuth())
	return (&server{t: t, addr: n.Addr(), password: harness.AdminPassword, node: n}).connect()
}

func (s *server) connect() *server {
	harness.Eventually(s.t, "a login to "+s.addr, func() error {
		s.token = ""
		body, err := s.do("POST /v1/auth/users/login", nil, "username", harness.AdminUser, "password", s.password)
		var login struct{ AccessToken string }
		err = cmp.Or(err, json.Unmarshal([]byte(body), &login))
		s.token = login.AccessToken
		return err
	})
	switch state, err := s.do("GET /v1/console/server/state", nil); {
	case err != nil:
		s.major = 3
	case s.node == nil && strings.Contains(state, `"version":"1.`):
		s.major = 1
	default:
		s.major = 2
	}
	return s
}

var errAbsent = errors.New("status 404")

// do calls a route under /nacos with parameters in pairs of name and value.
func (s *server) do(route string, header http.Header, pairs ...string) (string, error) {
	method, path, _ := strings.Cut(route, " ")
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	req, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.addr+"/nacos"+path+"?"+query.Encode(), nil)
	if err != nil {
		return "", err
	}
	if maps.Copy(req.Header, header); s.token != "" {
		req.Header.Set("Authorization", "Bearer "+s.token)
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode == http.StatusNotFound {
		err = errAbsent
	} else if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s on %s: status %d: %s", route, s.addr, resp.StatusCode, body)
	}
	return string(body), err
}

func (s *server) must(route string, pairs ...string) string {
	s.t.Helper()
	body, err := s.do(route, nil, pairs...)
	require.NoError(s.t, err)
	return body
}

// admin is must for a route that Nacos 3 has moved.
func (s *server) admin(older, v3 string, pairs ...string) {
	s.t.Helper()
	if s.major == 3 {
		older = v3
	}
	s.must(older, pairs...)
}

func (s *server) createNamespace(id string) {
	s.t.Helper()
	s.admin("POST /v1/console/namespaces", "POST /v3/admin/core/namespace", "customNamespaceId", id, "namespaceId", id, "namespaceName", "Shop", "namespaceDesc", "of the shop")
}

func configKey(dataID string, more ...string) []string {
	return append([]string{"dataId", dataID, "group", harness.Group}, more...)
}

func (s *server) publish(dataID, content string, more ...string) {
	s.t.Helper()
	s.must("POST /v1/cs/configs", configKey(dataID, append(more, "content", content)...)...)
}

// config returns "" for an absent one.
func (s *server) config(dataID string, more ...string) (string, error) {
	content, err := s.do("GET /v1/cs/configs", nil, configKey(dataID, more...)...)
	if errors.Is(err, errAbsent) {
		return "", nil
	}
	return content, err
}

func (s *server) waitConfig(dataID, want string, more ...string) {
	s.t.Helper()
	harness.Eventually(s.t, dataID+" on "+s.addr, func() error {
		got, err := s.config(dataID, more...)
		return cmp.Or(err, harness.Same([]string{got}, []string{want}))
	})
}

type host struct {
	IP       string
	Port     int
	Weight   float64
	Healthy  bool
	Metadata map[string]string
}

func (s *server) hosts(service string, more ...string) ([]host, error) {
	body, err := s.do("GET /v1/ns/instance/list", nil, append(more, "serviceName", service)...)
	var list struct{ Hosts []host }
	err = cmp.Or(err, json.Unmarshal([]byte(body), &list))
	return list.Hosts, err
}

// lists returns an error unless exactly these are the healthy instances, each once.
func (s *server) lists(service string, want []string, more ...string) error {
	hosts, err := s.hosts(service, more...)
	var got []string
	for _, h := range hosts {
		if h.Healthy {
			got = append(got, fmt.Sprintf("%s:%d", h.IP, h.Port))
		}
	}
	return cmp.Or(err, harness.Same(got, want))
}

func (s *server) waitList(service string, want []string, more ...string) {
	s.t.Helper()
	harness.Eventually(s.t, "the list of "+service+" on "+s.addr, func() error { return s.lists(service, want, more...) })
}

func instanceKey(service string, p *harness.Provider, more ...string) []string {
	return append([]string{"serviceName", service, "ip", p.IP, "port", fmt.Sprint(p.Port)}, more...)
}

// A line is the bridge's way to one side. While it is cut, every call breaks off.
type line struct {
	url string
	cut atomic.Bool
}

func newLine(t *testing.T, to *server) *line {
	l, proxy := &line{}, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: to.addr})
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", harness.IP()+":0")
	require.NoError(t, err)
	front := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.cut.Load() {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	})}}
	front.Start()
	t.Cleanup(front.Close)
	l.url = front.URL
	return l
}

// A bridge is the command with its lines and its state, which outlast its runs.
type bridge struct {
	*harness.Process
	move         *move
	toOld, toNew *line
	stateFile    string
	log          *harness.Log
}

func (m *move) newBridge() *bridge {
	return &bridge{
		move: m, toOld: newLine(m.t, m.old), toNew: newLine(m.t, m.fresh),
		stateFile: filepath.Join(m.t.TempDir(), "state.json"), log: harness.NewLog(m.t, "the bridge"),
	}
}

func (b *bridge) start(args ...string) *bridge {
	b.Process = harness.StartProcess(b.move.t, b.move.fresh.node.Command(append([]string{
		"bridge", "--from", b.toOld.url, "--server", b.toNew.url, "--state-file", b.stateFile, "--config-interval", "1s", "--log-level", "debug",
	}, args...)...), b.log)
	return b
}

// says waits until the log, after its first from bytes, has a line with all these words.
func (b *bridge) says(from int, words ...string) {
	b.move.t.Helper()
	harness.Eventually(b.move.t, fmt.Sprintf("the bridge to say %q", words), func() error {
		for line := range strings.Lines(b.log.String()[from:]) {
			if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) }) {
				return nil
			}
		}
		return errors.New("it has not")
	})
}

type report struct {
	Counts     map[string]map[string]int
	Findings   []struct{ Kind, Name, Outcome, Detail string }
	Notes      []string
	Comparison *struct {
		Compared   int
		Mismatches []struct{ Name string }
	}
	code int
	text string
}

func runMigrate(t *testing.T, n *harness.Node, from string, args ...string) (r report) {
	t.Helper()
	result := n.TryRun(append([]string{"migrate", "--json", "--from", from}, args...)...)
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &r), result.Stderr)
	r.code, r.text = result.Code, result.Stdout+result.Stderr
	return r
}

func (m *move) migrate(args ...string) report {
	m.t.Helper()
	return runMigrate(m.t, m.fresh.node, "http://"+m.old.addr, args...)
}

// findings returns each as "OUTCOME KIND NAME".
func (r report) findings() (all []string) {
	for _, f := range r.Findings {
		all = append(all, f.Outcome+" "+f.Kind+" "+f.Name)
	}
	return all
}

// history returns the versions of a config in Rollcall, oldest first, each as
// its content or "deleted".
func history(t *testing.T, n *harness.Node, dataID string, scope ...string) (all []string) {
	t.Helper()
	var versions []struct {
		Number   int
		Op, Gray string
	}
	require.NoError(t, json.Unmarshal([]byte(n.Run(append([]string{"config", "history", dataID, "--json"}, scope...)...)), &versions))
	for _, v := range slices.Backward(versions) {
		if v.Op == "deleted" {
			all = append(all, v.Op)
		} else if v.Gray == "" {
			all = append(all, n.Run(append([]string{"config", "get", dataID, "--at", fmt.Sprint(v.Number)}, scope...)...))
		}
	}
	return all
}
