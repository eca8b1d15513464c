package healthcheck_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/dial"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/healthcheck"
)

const late = "no answer in time"

func addrOf(l net.Listener) catalog.Addr {
	addr := l.Addr().(*net.TCPAddr)
	return catalog.Addr{IP: addr.IP.String(), Port: addr.Port}
}

// probe repeats a check that a busy machine made late.
func probe(t *testing.T, addr catalog.Addr, check catalog.Check) (result healthcheck.Result) {
	for range 60 {
		if result = healthcheck.Probe(t.Context(), dial.Context, addr, check); result.Detail.Text != late {
			break
		}
	}
	return result
}

func TestTCPCheckUsesTheChosenPort(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	open := addrOf(server.Listener)
	own := catalog.Check{Type: catalog.CheckTCP, UseInstancePort: true}
	require.Equal(t, healthcheck.Passed, probe(t, open, own).Outcome)
	require.Equal(t, healthcheck.Passed, probe(t, catalog.Addr{IP: open.IP}, catalog.Check{Type: catalog.CheckTCP, Port: open.Port}).Outcome)
	require.Equal(t, healthcheck.Passed, probe(t, catalog.Addr{IP: "[::ffff:" + open.IP + "]", Port: open.Port}, own).Outcome, "as Dubbo spells IPv6")
	server.Close()
	require.Equal(t, healthcheck.Result{Outcome: healthcheck.Failed, Detail: message.New("healthcheck.refused")}, probe(t, open, own))
}

func TestHTTPCheckJudgesTheStatusAndFollowsNoRedirect(t *testing.T) {
	var followed atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, err := strconv.Atoi(r.URL.Query().Get("status"))
		if err != nil || r.URL.Path != "/up" || r.Host != "shop.test:81" || r.Header.Get("X-Key") != "k" {
			status = http.StatusTeapot
		}
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Location", elsewhere.URL)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, strings.Repeat("private", 100_000))
	}))
	defer server.Close()

	check := catalog.Check{Type: catalog.CheckHTTP, UseInstancePort: true, Headers: "Host: shop.test:81|X-Key:k|", ExpectedStatus: 204}
	for status, want := range map[string]healthcheck.Outcome{
		"200": healthcheck.Passed, "204": healthcheck.Passed, "302": healthcheck.Doubtful, "503": healthcheck.Doubtful,
		"201": healthcheck.Failed, "307": healthcheck.Failed, "404": healthcheck.Failed, "500": healthcheck.Failed,
	} {
		check.Path = "up?status=" + status
		require.Equal(t, healthcheck.Result{Outcome: want, Detail: message.New("healthcheck.status", status)}, probe(t, addrOf(server.Listener), check))
	}
	check.Path = elsewhere.URL
	require.Equal(t, "status 418", probe(t, addrOf(server.Listener), check).Detail.Text, "a path cannot name another host")
	require.False(t, followed.Load())
}

// The first two packets of a MySQL server.
const (
	greeting = "\x2f\x00\x00\x00\x0a5\x00\x01\x00\x00\x00saltsalt\x00\x00\x82\x21\x02\x00\x00\x00\x00" +
		"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00saltsaltsalt\x00"
	loggedIn = "|\x07\x00\x00\x02\x00\x00\x00\x02\x00\x00\x00"
)

// probeScript checks, in simulated time, an instance that says something and then
// repeats something for ever. A | in says parts two writes.
func probeScript(t *testing.T, check catalog.Check, says, repeat string) (result healthcheck.Result) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, theirs) }()
		go func() {
			var err error
			for packet := range strings.SplitSeq(says, "|") {
				_, err = io.WriteString(theirs, packet)
			}
			for err == nil && repeat != "" {
				_, err = io.WriteString(theirs, strings.Repeat(repeat, 100))
			}
		}()
		connect := func(context.Context, string, string) (net.Conn, error) { return ours, nil }
		result = healthcheck.Probe(t.Context(), connect, catalog.Addr{IP: "127.0.0.1"}, check)
	})
	return result
}

func TestStrangeAnswersAreBoundedAndNeverQuoted(t *testing.T) {
	const strange = "the answer broke off or is in another protocol"
	for _, c := range []struct {
		name   string
		kind   catalog.CheckType
		says   string
		repeat string
		want   string
	}{
		{"silent HTTP", catalog.CheckHTTP, "", "", late},
		{"silent MySQL", catalog.CheckMySQL, "", "", late},
		{"a banner", catalog.CheckHTTP, "SSH-2.0-private\r\n", "", strange},
		{"endless headers", catalog.CheckHTTP, "HTTP/1.1 200 OK\r\n", "A: b\r\n", strange},
		{"an endless body", catalog.CheckHTTP, "HTTP/1.1 200 OK\r\n\r\n", "private", "status 200"},
		{"an endless packet", catalog.CheckMySQL, "", "\xff\xff\xff\x00", strange},
		{"a short greeting", catalog.CheckMySQL, "\x01\x00\x00\x00\x0a", "", strange},
		{"a refusal", catalog.CheckMySQL, "\x0a\x00\x00\x00\xff\x10\x04private", "", "MySQL error 1040"},
		{"a slow query", catalog.CheckMySQL, greeting + loggedIn, "", late},
		{"2^36 columns", catalog.CheckMySQL, greeting + loggedIn + "|\x09\x00\x00\x01\xfe\x00\x00\x00\x00\x10\x00\x00\x00", "", late},
	} {
		t.Run(c.name, func(t *testing.T) {
			require.Equal(t, c.want, probeScript(t, catalog.Check{Type: c.kind}, c.says, c.repeat).Detail.Text)
		})
	}
}

func TestFailuresToConnect(t *testing.T) {
	const wsaECONNREFUSED, wsaENOBUFS = syscall.Errno(10061), syscall.Errno(10055) // Those of Windows.
	for err, want := range map[error]healthcheck.Outcome{
		dial.ErrForbidden: healthcheck.Failed, syscall.EHOSTUNREACH: healthcheck.Doubtful, &net.DNSError{}: healthcheck.Doubtful,
		context.DeadlineExceeded: healthcheck.Doubtful, syscall.EMFILE: healthcheck.Void, context.Canceled: healthcheck.Void,
		syscall.ECONNREFUSED: healthcheck.Failed, wsaECONNREFUSED: healthcheck.Failed, wsaENOBUFS: healthcheck.Void,
	} {
		connect := func(context.Context, string, string) (net.Conn, error) { return nil, &net.OpError{Err: err} }
		require.Equal(t, want, healthcheck.Probe(t.Context(), connect, catalog.Addr{}, catalog.Check{Type: catalog.CheckTCP}).Outcome, err)
	}
}

// Whoever registers an instance writes its answers, and may write its check.
func FuzzProbe(f *testing.F) {
	f.Add(false, "/up?a=b", "A:1|Host:b", "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
	f.Add(true, "select 1", "", greeting+loggedIn+"|\x07\x00\x00\x01\x00\x01\x00\x02\x00\x00\x00")
	f.Fuzz(func(t *testing.T, mysql bool, asks, headers, says string) {
		check := catalog.Check{Type: catalog.CheckHTTP, Path: asks, Headers: headers, Query: asks}
		if mysql {
			check.Type = catalog.CheckMySQL
		}
		require.Regexp(t, `^([a-z ']|URL)+$|^(status|MySQL error) \d+$`, probeScript(t, check, says, "").Detail.Text)
	})
}
