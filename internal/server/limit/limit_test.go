package limit_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/server/limit"
)

func TestRateIsPerAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := limit.Rate(auth.Open{}, 100, limit.NewRefusals(nil))
		call := func(remote string) error {
			_, err := gate.Identify(t.Context(), auth.Caller{Client: auth.Client{Remote: netip.MustParseAddrPort(remote)}})
			return err
		}
		for port := range 100 {
			require.NoError(t, call(fmt.Sprint("127.0.0.1:", port)))
		}
		err := call("127.0.0.1:999")
		require.Equal(t, fault.Throttled, fault.KindOf(err))
		require.ErrorContains(t, err, "100 requests a second")
		require.NoError(t, call("127.0.0.2:1"))
		time.Sleep(10 * time.Millisecond)
		require.NoError(t, call("127.0.0.1:1"))
	})
}

func TestConnectionPastTheLimitIsToldSo(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }))
	limit.Connections(server.Config, 2, limit.NewRefusals(nil))
	server.Start()
	defer server.Close()
	ask := func() (net.Conn, string) {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			return conn, err.Error()
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return conn, string(body)
	}
	first, _ := ask()
	_, answer := ask()
	require.Equal(t, "ok", answer)
	_, answer = ask()
	require.Contains(t, answer, "limit of 2 HTTP connections")
	first.Close()
	require.Eventually(t, func() bool { _, answer := ask(); return answer == "ok" }, time.Minute, 10*time.Millisecond)
}

func TestUploadsShareABudgetThatSmallRequestsDoNotNeed(t *testing.T) {
	var handler http.Handler
	var results []error
	post := func(path string, size int) {
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, path, strings.NewReader(strings.Repeat("x", size))))
	}
	handler = limit.Bodies(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, err := io.Copy(io.Discard, r.Body)
		results = append(results, err)
		if r.URL.Path == "/held" {
			post("/", 1<<20)
			post("/", 1<<10)
		}
	}), 1<<20, limit.NewRefusals(nil))
	post("/held", 1<<20)
	post("/", 1<<20)
	require.NoError(t, results[0])
	require.ErrorContains(t, results[1], "limit of 1 MiB")
	require.NoError(t, results[2])
	require.NoError(t, results[3], "the budget is free again")
}
