package console_test

import (
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/parallel"
	"github.com/rollcall-registry/rollcall/internal/base/version"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/console"
)

// typedByUsers has the names and values in these tests, and the names of products, formats and units.
const typedByUsers = markup + " " + secret + ` orders SHOP manifest json limits leaked yaml staging Staging public DEFAULT GROUP nacos beta reader db cart
	preserved heart beat timeout ip delete zone qq textarea naming config grpc poll rw key ci vault Vault
	ROLE ADMIN LF CRLF unset Rollcall English Spring Cloud Alibaba Dubbo UTC KiB MiB GiB text xml html properties toml TCP HTTP MYSQL Go http client Nacos Java Client`

var (
	anyWord    = regexp.MustCompile(`[0-9A-Za-z]+`)
	plainWord  = regexp.MustCompile(`^[A-Za-z]{2,}$`)
	goDuration = regexp.MustCompile(`^(\d+(h|m|s|ms|ns))+$`)
)

// A proofreader finds English on Chinese pages: a word that is neither in a Chinese
// message nor typed by a user, or a duration as Go writes it.
type proofreader struct {
	t        *testing.T
	expected map[string]bool
	read     int
}

func newProofreader(t *testing.T, more ...string) *proofreader {
	_, chinese := message.Load(os.DirFS("."))
	p := &proofreader{t: t, expected: map[string]bool{}}
	for _, text := range slices.Concat(slices.Collect(maps.Values(chinese)), more, []string{typedByUsers, version.String()}) {
		for _, word := range anyWord.FindAllString(text, -1) {
			p.expected[word] = true
		}
	}
	return p
}

// english returns the texts of a page that have any. Content and commands are exempt.
func (p *proofreader) english(body string) (found []string) {
	page, err := html.ParseWithOptions(strings.NewReader(body), html.ParseOptionEnableScripting(false))
	require.NoError(p.t, err)
	for node := range page.Descendants() {
		var texts []string
		if node.Type == html.TextNode && !isVerbatim(node) {
			texts = append(texts, node.Data)
		}
		for _, a := range node.Attr {
			if a.Key == "title" || a.Key == "aria-label" || a.Key == "data-offline" {
				texts = append(texts, a.Val)
			}
		}
		found = append(found, slices.DeleteFunc(texts, func(text string) bool {
			return !slices.ContainsFunc(anyWord.FindAllString(text, -1), func(word string) bool {
				return !p.expected[word] && (plainWord.MatchString(word) || goDuration.MatchString(word))
			})
		})...)
	}
	return found
}

func isVerbatim(node *html.Node) bool {
	for above := range node.Ancestors() {
		if above.Data == "pre" || above.Data == "textarea" || slices.Contains(above.Attr, html.Attribute{Key: "class", Val: "diff"}) {
			return true
		}
	}
	return false
}

func (p *proofreader) check(where any, got answer) {
	if strings.HasPrefix(got.header.Get("Content-Type"), "text/") {
		p.read++
		if found := p.english(got.body); len(found) > 0 {
			p.t.Errorf("%v (%d) has English: %q", where, got.status, slices.Compact(found))
		}
	}
}

// walk opens every page, or sends every form, with parameters and fields.
func (p *proofreader) walk(v *visitor, method string, params, fields url.Values) {
	for _, route := range routes() {
		switch in := v.with("Accept-Language", "zh-CN"); {
		case route.Method != method || route.Path == "/logout":
		case method == http.MethodGet:
			p.check(route, in.get(target(route, params)))
		default:
			p.check(route, in.post(target(route, params), fields))
		}
	}
}

func TestTheProofreaderFindsEnglish(t *testing.T) {
	t.Parallel()
	found := newProofreader(t).english(`<p title="connection refused">已暂留 1m30s</p><p>orders 不存在</p><pre>anything</pre><b>map[string]string</b>`)
	assert.Equal(t, []string{"connection refused", "已暂留 1m30s", "map[string]string"}, found)
}

func TestNoChinesePageHasAnEnglishMessage(t *testing.T) {
	t.Parallel()
	s := start(t, "on")
	s.admin.Remote = netip.MustParseAddrPort("127.0.0.1:1") // The timeline shows it.
	params, admin := s.furnish(), s.login(auth.FirstAdmin)
	s.addUser("reader", "*", auth.Read)
	query := "?" + params.Encode()
	admin.do("/cluster/freeze", form("lasts", "90m"))
	admin.do("/instance"+query, form("weight", "0", "metadata", `{"zone": "b"}`, "lasts", "90m"))
	admin.do("/instance/disable"+query, nil)
	admin.do("/instance/drain"+query, form("lasts", "90m"))
	admin.do("/service/settings"+query, form("threshold", "0.5"))
	s.put(settings.Sibling("qq.json"), "{")
	sdk := s.sdk()
	require.NoError(t, sdk.Register(t.Context(), "cart", provider("127.0.0.4")))
	_, err := sdk.Subscribe(t.Context(), "cart")
	require.NoError(t, err)
	sdk.Close()
	s.persist("db", "127.0.0.5")
	s.await(admin, "/instance?service=db&ip=127.0.0.5&port=1", "refuses")
	s.await(admin, "/", "1 instance held")

	p := newProofreader(t, params.Get("key"), params.Get("node"))
	with := func(pairs ...string) url.Values {
		changed := maps.Clone(params)
		maps.Copy(changed, form(pairs...))
		return changed
	}
	missing := with("dataId", "qq", "service", "qq", "user", "qq", "role", "qq", "node", "qq", "to", "qq", "version", "99", "id", "1", "gray", "qq")
	malformed := with("ns", "qq/@@", "group", "qq/@@", "dataId", "", "service", "", "user", "", "role", "", "port", "99999", "resource", "qq", "right", "qq")
	for _, params := range []url.Values{
		params, with("group", "", "service", "cart", "ip", "127.0.0.4"), with("group", "", "service", "db", "ip", "127.0.0.5"), missing, malformed, {},
	} {
		p.walk(admin, http.MethodGet, params, nil)
	}
	mistakes := []url.Values{
		{},
		form("content", "a: [", "type", "yaml", "metadata", `{"a": 1}`, "archive:qq.zip", "qq", "lasts", "qq", "password", "qq", "again", "q", "seen", "qq"),
		form("content", "{", "type", "HTTP", "status", "999", "metadata", "{", "lasts", "999h", "weight", "-1", "password", "q", "again", "q", "percent", "200", "mode", "manual"),
		form("content", "a: 2", "step", "publish", "plan", "qq", "lasts", "-5m", "weight", "qq", "threshold", "9"),
	}
	p.walk(s.login("reader"), http.MethodGet, params, nil)
	p.walk(s.login("reader"), http.MethodPost, params, mistakes[1])
	p.walk(s.stranger(), http.MethodPost, params, mistakes[1])
	for _, params := range []url.Values{missing, malformed, params} {
		for _, fields := range slices.Backward(mistakes) {
			p.walk(admin, http.MethodPost, params, fields)
		}
	}
	// The last forms were taken, and the timeline now has their records.
	p.walk(admin, http.MethodGet, url.Values{}, nil)
	p.check("older events", admin.with("Accept-Language", "zh-CN").get("/timeline?page=2"))
	assert.Greater(t, p.read, 5*len(routes()))
}

func TestWithoutAQuorumEveryPageSaysSoAndNoneInEnglish(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 3, withAuth("on"))
	s := siteOf(t, nodes[0])
	params, admin := s.furnish(), s.login(auth.FirstAdmin)
	assert.NotContains(t, admin.get("/configs").body, "reaches no quorum")
	assert.Contains(t, admin.get("/cluster").body, "/cluster/remove")
	require.NoError(t, nodes[2].Stop())
	s.await(admin, "/cluster", "Those that answer agree")
	require.NoError(t, nodes[1].Stop())
	var page string
	require.Eventually(t, func() bool { // A node that stops may still vote in one last election.
		page = admin.get("/cluster").body
		return strings.Count(page, "Link down") == 2 && strings.Contains(page, "there is no leader")
	}, time.Minute, 50*time.Millisecond)
	assert.Equal(t, 2, strings.Count(page, "Too few answer to tell"))
	assert.NotRegexp(t, `agree<|/cluster/remove|Term<dd>0`, page)

	members, err := ops.ListMembers.Do(t.Context(), s.Ops(), s.admin, ops.None{})
	require.NoError(t, err)
	p := newProofreader(t, params.Get("key"), string(members[0].ID), string(members[1].ID), string(members[2].ID))
	pages := slices.DeleteFunc(slices.Clone(routes()), func(r console.Route) bool { return r.Method != http.MethodGet || r.Access == ops.Public })
	chinese := admin.with("Accept-Language", "zh-CN")
	answers := parallel.Map(pages, func(r console.Route) answer { return chinese.with().get(target(r, params)) })
	for i, got := range answers {
		p.check(pages[i], got)
		if got.header.Get("Content-Disposition") == "" {
			assert.Equal(t, 1, strings.Count(got.body, "本节点无法联系到多数派"), pages[i])
		}
	}

	// What the banner says is so.
	s.login(auth.FirstAdmin).do("/instance/disable?"+params.Encode(), nil)
	s.register(catalog.ServiceKey{Name: "cart"}, "127.0.0.2")
	refused := chinese.post("/service/settings?service=cart", form("threshold", "0.5"))
	assert.Equal(t, http.StatusServiceUnavailable, refused.status)
	p.check("a refused change", refused)
}
