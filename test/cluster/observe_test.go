package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// status is what the tests need of `rollcall cluster status --json`.
type status struct {
	Cluster   string
	Leader    string
	Durable   string
	Instances string
	Problems  []string
	Nodes     []struct {
		Address, Role string
		Connections   int
	}
}

// call is harness.Node.Do with any status but 200 as an error.
func call(n *harness.Node, method, path string, form url.Values) (string, error) {
	code, body, err := n.Do(method, path, form)
	if err == nil && code != http.StatusOK {
		err = fmt.Errorf("%s %s on %s: status %d: %s", method, path, n.IP, code, body)
	}
	return body, err
}

func awaitStatus(t testing.TB, n *harness.Node, what string, condition func(status) bool) (s status) {
	t.Helper()
	harness.Eventually(t, what, func() error {
		body, err := call(n, http.MethodGet, "/api/v1/cluster", nil)
		if err != nil {
			return err
		}
		s = status{}
		if err := json.Unmarshal([]byte(body), &s); err != nil || condition(s) {
			return err
		}
		return fmt.Errorf("the status is %+v", s)
	})
	return s
}

// awaitWell waits until the nodes, and no others, are a cluster that agrees.
func awaitWell(t testing.TB, c harness.Cluster) status {
	t.Helper()
	return awaitStatus(t, c[0], "all to be well", func(s status) bool {
		return len(s.Problems) == 0 && len(s.Nodes) == len(c) && s.Durable == "yes" && s.Instances == "yes"
	})
}

func leaderOf(t testing.TB, c harness.Cluster) *harness.Node {
	t.Helper()
	return c[slices.Index(c.Addrs(), awaitWell(t, c).Leader)]
}

// publish repeats a write until it is acknowledged, since a busy machine can
// cause an election at any time.
func publish(t testing.TB, n *harness.Node, dataID, content string) {
	t.Helper()
	harness.Eventually(t, "a publish on "+n.IP, func() error { return n.Publish(dataID, content) })
}

func awaitConfig(t testing.TB, n *harness.Node, dataID, want string) {
	t.Helper()
	harness.Eventually(t, dataID+" on "+n.IP, func() error {
		got, err := n.Config(dataID)
		if err == nil && got != want {
			err = fmt.Errorf("got %.40q, want %.40q", got, want)
		}
		return err
	})
}

// metrics returns, for each name, the sum of the node's series of that name.
func metrics(n *harness.Node, names ...string) ([]float64, error) {
	body, err := call(n, http.MethodGet, "/metrics", nil)
	sums := make([]float64, len(names))
	for line := range strings.Lines(body) {
		if i := slices.Index(names, line[:max(0, strings.IndexAny(line, "{ "))]); i >= 0 {
			value, parseErr := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			sums[i], err = sums[i]+value, errors.Join(err, parseErr)
		}
	}
	return sums, err
}

// A reader tells the reads that a node verified with the leader from those
// that it served while out of touch, by the node's count of the latter.
type reader struct {
	node *harness.Node
	last []float64
}

// inTouch reports whether the node has been in touch since the last call.
func (r *reader) inTouch() bool {
	before := r.last
	now, err := metrics(r.node, "rollcall_store_unverified_reads_total", "process_start_time_seconds")
	if r.last = now; err != nil {
		r.last = nil
	}
	return err == nil && slices.Equal(before, now)
}

// listed counts the healthy instances of the services on a node.
func listed(n *harness.Node, services ...string) (count int, err error) {
	for _, service := range services {
		addrs, err := n.Healthy(service)
		if err != nil {
			return 0, err
		}
		count += len(addrs)
	}
	return count, nil
}

func awaitListed(t testing.TB, n *harness.Node, want int, services ...string) {
	t.Helper()
	harness.Eventually(t, "the instances on "+n.IP, func() error {
		got, err := listed(n, services...)
		if err == nil && got != want {
			err = fmt.Errorf("it lists %d, want %d", got, want)
		}
		return err
	})
}

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, prefix+strconv.Itoa(i))
	}
	return names
}
