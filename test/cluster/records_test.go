package cluster

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// event is what the tests need of an entry of the timeline.
type event struct{ Cause, Detail, Actor, DataID string }

// countRecords counts the events of a kind in the merged timeline, by their keys.
func countRecords(t testing.TB, n *harness.Node, kind string, key func(event) string) map[string]int {
	t.Helper()
	body, err := call(n, http.MethodGet, "/api/v1/timeline", url.Values{"kind": {kind}, "limit": {"10000"}})
	require.NoError(t, err)
	var page struct{ Events []event }
	require.NoError(t, json.Unmarshal([]byte(body), &page))
	counts := map[string]int{}
	for _, e := range page.Events {
		counts[key(e)]++
	}
	return counts
}

// requireRecordsOfStored requires one record by the administrator for each of the
// configs that exists, and none for the others. It returns how many exist.
func requireRecordsOfStored(t *testing.T, n *harness.Node, dataIDs []string) (stored int) {
	publish(t, n, "last", "so that all before it is settled")
	records := countRecords(t, n, "config-published", func(e event) string { return e.Actor + " " + e.DataID })
	for _, dataID := range dataIDs {
		want := 0
		if _, err := n.Config(dataID); err == nil {
			want = 1
		}
		require.Equal(t, want, records[harness.AdminUser+" "+dataID], "records of %s", dataID)
		stored += want
	}
	return stored
}

// hangUp sends a form, and closes the connection a moment later without reading.
func hangUp(t *testing.T, n *harness.Node, path string, form url.Values, after time.Duration) {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", n.Addr())
	require.NoError(t, err)
	login, body := base64.StdEncoding.EncodeToString([]byte(harness.AdminUser+":"+harness.AdminPassword)), form.Encode()
	_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Basic %s\r\n"+
		"Content-Type: application/x-www-form-urlencoded\r\nContent-Length: %d\r\n\r\n%s", path, n.Addr(), login, len(body), body)
	require.NoError(t, err)
	time.Sleep(after)
	require.NoError(t, conn.Close())
}

func TestAChangeIsOnRecordThoughItsCallerHangsUp(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.WithAuth())
	n := except(c, leaderOf(t, c))[0]
	publish(t, n, "first", "so that the password is known")
	failedBefore, err := metrics(n, "rollcall_store_write_failures_total")
	require.NoError(t, err)
	names := numbered("hasty", 100)
	for i, name := range names {
		after := time.Duration(i) * 20 * time.Microsecond
		hangUp(t, n, "/nacos/v1/cs/configs", url.Values{"dataId": {name}, "group": {harness.Group}, "content": {"x"}}, after)
		hangUp(t, n, "/nacos/v1/auth/permissions", url.Values{"role": {name}, "resource": {"public:*:*"}, "action": {"r"}}, after)
	}
	time.Sleep(time.Second)
	require.Positive(t, requireRecordsOfStored(t, n, names))

	roles := n.Run("role", "list", "--json")
	grants := countRecords(t, n, "access-changed", func(e event) string { return e.Actor + e.Detail[strings.LastIndex(e.Detail, " "):] })
	require.Contains(t, roles, "hasty")
	for _, name := range names {
		require.Equal(t, strings.Count(roles, strconv.Quote(name)), grants[harness.AdminUser+" "+strconv.Quote(name)], name)
	}
	failed, err := metrics(n, "rollcall_store_write_failures_total")
	require.NoError(t, err)
	require.Equal(t, failedBefore, failed)
}

// publishUntilKilled kills nodes in the midst of writes through the first of them.
func publishUntilKilled(t *testing.T, prefix string, nodes harness.Cluster) (sent []string) {
	var mu sync.Mutex
	var writers sync.WaitGroup
	publish(t, nodes[0], prefix, "so that the password is known")
	enough := make(chan struct{})
	for range 8 {
		writers.Go(func() {
			for err := error(nil); err == nil || strings.Contains(err.Error(), "status"); {
				mu.Lock()
				dataID := prefix + strconv.Itoa(len(sent))
				if sent = append(sent, dataID); len(sent) == 60 {
					close(enough)
				}
				mu.Unlock()
				err = nodes[0].Publish(dataID, "x")
			}
		})
	}
	<-enough
	killAtOnce(nodes)
	writers.Wait()
	return sent
}

func TestAChangeIsOnRecordThoughItsNodeIsKilled(t *testing.T) {
	t.Parallel()
	t.Run("alone", func(t *testing.T) {
		t.Parallel()
		n := harness.StartNode(t, harness.WithAuth())
		var sent []string
		for _, prefix := range []string{"a", "b", "c"} {
			sent = append(sent, publishUntilKilled(t, prefix, harness.Cluster{n})...)
			n.Start()
		}
		require.Positive(t, requireRecordsOfStored(t, n, sent))
	})
	t.Run("with all others, and then for good", func(t *testing.T) {
		t.Parallel()
		c := harness.StartCluster(t, 3, harness.WithAuth())
		sent := publishUntilKilled(t, "a", c)
		c.Start()
		leader := leaderOf(t, c)
		sent = append(sent, publishUntilKilled(t, "b", harness.Cluster{leader})...)
		rest := except(c, leader)
		require.Positive(t, requireRecordsOfStored(t, rest[0], sent))

		rest[0].Run("cluster", "remove", leader.Addr())
		removals := countRecords(t, rest[1], "membership", func(e event) string { return e.Actor + " " + e.Cause })
		require.Equal(t, 1, removals[harness.AdminUser+" removed"])
	})
}
