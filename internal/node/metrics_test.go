package node_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/certs/certstest"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func TestRulesDashboardAndManualNameOnlyMetricsThatExist(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, func(s *node.Settings) {
		host, _, _ := net.SplitHostPort(s.Listen)
		files := certstest.NewAuthority(t).Issue("node", host)
		s.TLSCert, s.TLSKey, s.BackupDir, s.TimelineWebhook = files.Cert, files.Key, t.TempDir(), "http://"+nodetest.Address()
	})
	descs := make(chan *prometheus.Desc)
	go func() { n.Metrics().Describe(descs); close(descs) }()
	labels := map[string]string{}
	for desc := range descs {
		parts := regexp.MustCompile(`fqName: "(\w+)".*(constLabels.*)`).FindStringSubmatch(desc.String())
		labels[parts[1]] = parts[2]
	}

	// A use is a metric, with the labels that it is summed by.
	use := regexp.MustCompile(`(?:by \(([\w, ]+)\) \((?:\w+\()?)?\b(rollcall_[a-z_]*[a-z])\b`)
	for _, path := range []string{"deploy/monitoring/alerts.yaml", "deploy/monitoring/dashboard.json", "docs/monitoring.md"} {
		text, err := os.ReadFile("../../" + path)
		require.NoError(t, err)
		uses := use.FindAllStringSubmatch(string(text), -1)
		require.NotEmpty(t, uses, path)
		for _, match := range uses {
			name := strings.TrimSuffix(strings.TrimSuffix(match[2], "_bucket"), "_count")
			assert.NotEmpty(t, labels[name], "%s names %s", path, name)
			for label := range strings.SplitSeq(match[1], ", ") {
				assert.Regexp(t, `\b`+label+`\b`, labels[name]+" job instance le", "%s sums %s", path, name)
			}
		}
	}
}

func TestNoLabelTakesAClientsWords(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	const word = "zzz"
	for i := range 5 {
		name, v := fmt.Sprint(word, i), visitor{t: t, node: n}
		conn := v.dial(nacostest.Options{Namespace: name, Group: name, Agent: name, Labels: map[string]string{"AppName": name}})
		_, err := conn.Subscribe(t.Context(), name)
		require.NoError(t, err)
		_, err = conn.Listen(t.Context(), name, "")
		require.NoError(t, err)
		require.NoError(t, conn.Register(t.Context(), name, wire.NewInstance("127.77.77.77", 1+i)))
		require.NoError(t, conn.Publish(t.Context(), name, name))
		_, err = conn.Raw(t.Context(), name, []byte("{}"))
		require.NoError(t, err)
		for _, line := range []string{"GET /nacos/v1/" + name, "GET /api/v1/" + name, strings.ToUpper(name) + " /nacos/v1/cs/configs", "GET /nacos/v1/cs/configs?dataId=" + name} {
			v.ask(line, "")
		}
	}
	_, text := visitor{t: t, node: n}.ask("GET /metrics", "")
	require.Contains(t, text, "rollcall_store_write_seconds_count")
	require.NotRegexp(t, `(?i)`+word+`|127\.\d+\.\d+\.\d+`, text)
	problems, err := testutil.GatherAndLint(n.Metrics())
	require.NoError(t, err)
	require.Empty(t, problems)
}

func TestProfilesAndBackupsAreForAdministrators(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("on"))
	callers := map[int]visitor{
		http.StatusUnauthorized: {t: t, node: n}, http.StatusForbidden: addUser(t, n, "writer", "*", auth.ReadWrite), http.StatusOK: logIn(t, n, admin),
	}
	for path, part := range map[string]string{
		"/debug/pprof/": "heap", "/debug/pprof/goroutine?debug=1": "goroutine profile", "/debug/pprof/trace?seconds=0.01": "trace", "/api/v1/backup": "\x1f\x8b",
	} {
		for want, caller := range callers {
			status, answer := caller.ask("GET "+path, "")
			require.Equal(t, want, status, path)
			require.Equal(t, want == http.StatusOK, strings.Contains(answer, part), path)
		}
	}
}
