package node_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/node/gctune"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/console"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/grpcapi"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

const (
	// leastWindow is how long a listing is repeated, with betweenCalls after each call.
	leastWindow  = 400 * time.Millisecond
	betweenCalls = 20 * time.Millisecond
	// betweenRegisters is from one's answer to when the next is due.
	betweenRegisters = 2 * time.Millisecond
)

// A listing is one route, asked in each of the ways that make it do much.
type listing struct {
	route string
	// calls report whether the answer was a success.
	calls []func() bool
}

// A measurement is a listing's window, and a quiet one of the same length.
type measurement struct {
	route           string
	answered        bool
	window, longest time.Duration
	megabytes       float64
	with, without   time.Duration
}

// BenchmarkRegistersBesideListings is described in docs/performance.md.
func BenchmarkRegistersBesideListings(b *testing.B) {
	n := nodetest.Start(b, withAuth("on"))
	user := logIn(b, n, admin)
	populate(b, user)
	all := slices.Concat(httpListings(b, user), consoleListings(b, n), grpcListings(b, user))
	if only := os.Getenv("LISTINGS"); only != "" {
		all = slices.DeleteFunc(all, func(l listing) bool { return !strings.Contains(l.route, only) })
	}
	gcPercent := debug.SetGCPercent(100)
	defer debug.SetGCPercent(gcPercent)
	go gctune.Keep(b.Context())
	r := &registrar{b: b, conn: user.dial(nacostest.Options{Group: "PAY"})}

	for b.Loop() {
		rows := make([]measurement, len(all))
		began := r.settle()
		for i, l := range all {
			rows[i].with = r.slowestDuring(func() { rows[i] = l.repeat() })
		}
		collectionsWith := readCounter(collections) - began
		began = r.settle()
		for i := range rows {
			rows[i].without = r.slowestDuring(func() { time.Sleep(rows[i].window) })
		}
		report(b, rows, collectionsWith, readCounter(collections)-began)
	}
}

func (l listing) repeat() measurement {
	m, began, calls, before := measurement{route: l.route}, time.Now(), 0, readCounter(allocated)
	for ; calls < len(l.calls) || time.Since(began) < leastWindow; calls++ {
		called := time.Now()
		m.answered = l.calls[calls%len(l.calls)]() || m.answered
		m.longest = max(m.longest, time.Since(called))
		time.Sleep(betweenCalls)
	}
	m.window, m.megabytes = time.Since(began), float64(readCounter(allocated)-before)/1e6
	return m
}

const allocated, collections = "/gc/heap/allocs:bytes", "/gc/cycles/total:gc-cycles"

func readCounter(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func report(b *testing.B, rows []measurement, collectionsWith, collectionsWithout uint64) {
	ms := func(d time.Duration) float64 { return d.Seconds() * 1000 }
	all := measurement{route: fmt.Sprintf("all %d routes", len(rows)), answered: true}
	for _, m := range rows {
		all.window, all.megabytes = all.window+m.window, all.megabytes+m.megabytes
		all.longest, all.with, all.without = max(all.longest, m.longest), max(all.with, m.with), max(all.without, m.without)
	}
	slices.SortFunc(rows, func(a, b measurement) int { return cmp.Compare(a.with, b.with) })
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "\nwindow, ms\tlongest call, ms\tallocated, MB\tslowest register with, ms\twithout, ms\tto the slowest without\t  route")
	for _, m := range append(rows, all) {
		if !m.answered {
			m.route += " (answers with an error)"
		}
		fmt.Fprintf(table, "%.0f\t%.1f\t%.0f\t%.1f\t%.1f\t%.2f\t  %s\n",
			ms(m.window), ms(m.longest), m.megabytes, ms(m.with), ms(m.without), ms(m.with)/ms(all.without), m.route)
	}
	require.NoError(b, table.Flush())
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ms(all.with), "ms-with")
	b.ReportMetric(ms(all.without), "ms-without")
	b.ReportMetric(ms(all.with)/ms(all.without), "ratio")
	b.ReportMetric(float64(collectionsWith), "GCs-with")
	b.ReportMetric(float64(collectionsWithout), "GCs-without")
}

// A registrar changes instances over a connection. Each change is pushed to some 50 subscribers.
type registrar struct {
	b     *testing.B
	conn  *nacostest.Conn
	count int
}

// slowestDuring times each register from when it was due, so that a wait for a core counts too.
func (r *registrar) slowestDuring(work func()) (slowest time.Duration) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for {
		due := time.Now().Add(betweenRegisters)
		time.Sleep(betweenRegisters)
		r.count++
		instance := wire.NewInstance("127.0.0.1", 8080)
		instance.Weight = float64(1 + r.count%97)
		require.NoError(r.b, r.conn.Register(r.b.Context(), serviceName(1+r.count%100), instance))
		slowest = max(slowest, time.Since(due))
		select {
		case <-done:
			return slowest
		default:
		}
	}
}

// settle keeps the garbage of one phase out of the next, and returns the collections so far.
func (r *registrar) settle() uint64 {
	r.slowestDuring(func() { time.Sleep(2 * time.Second) })
	runtime.GC()
	return readCounter(collections)
}

func get(b *testing.B, client *http.Client, target, token string) func() bool {
	return func() bool {
		ctx, cancel := context.WithCancel(b.Context())
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
		if err != nil {
			return false
		}
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := client.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		if response.Header.Get("Content-Type") != "text/event-stream" {
			_, err = io.Copy(io.Discard, response.Body)
		}
		return err == nil && response.StatusCode == http.StatusOK
	}
}

// httpListings are the GET routes of the Nacos API and of our own, and the metrics.
// Each is asked about the largest service or config, about everything, and as a search.
func httpListings(b *testing.B, user visitor) (all []listing) {
	for _, p := range allProbes(b, user.node) {
		target, isGet := strings.CutPrefix(p.line, "GET ")
		if !isGet || !strings.HasPrefix(p.route, "GET ") || strings.Contains(strings.ToLower(p.route), "reload") {
			continue // A reload is a GET that sheds connections.
		}
		path, text, _ := strings.Cut(target, "?")
		narrow, err := url.ParseQuery(text)
		require.NoError(b, err)
		if narrow.Has("clientId") {
			narrow.Set("clientId", fleetClient(0).ConnID)
		}
		wide := maps.Clone(narrow)
		for _, name := range []string{"dataId", "service", "serviceName", "address", "ids", "content", "port"} {
			wide.Del(name)
		}
		queries := []url.Values{narrow, wide}
		if strings.HasPrefix(path, "/nacos/") {
			search := maps.Clone(wide)
			search["config_detail"], search["configDetail"], search["serviceNameParam"] = []string{"*key-99*"}, []string{"*key-99*"}, []string{"99"}
			queries = append(queries, search)
		}
		l := listing{route: p.route}
		for _, query := range queries {
			l.calls = append(l.calls, get(b, http.DefaultClient, user.node.URL()+path+"?"+query.Encode(), user.token))
		}
		all = append(all, l)
	}
	return all
}

func consoleListings(b *testing.B, n *nodetest.Node) (all []listing) {
	jar, err := cookiejar.New(nil)
	require.NoError(b, err)
	browser, base := &http.Client{Jar: jar}, n.URL()+"/nacos"
	response, err := browser.PostForm(base+"/login", url.Values{"username": {auth.FirstAdmin}, "password": {adminPassword}})
	require.NoError(b, err)
	require.NoError(b, response.Body.Close())
	require.NotContains(b, response.Request.URL.Path, "login")
	queries := []string{
		"",
		"ns=public&group=PAY&service=payment&dataId=payment&version=1&cluster=DEFAULT&port=8080&user=nacos&role=ROLE_ADMIN&to=staging&ip=" + paymentIP,
		"q=99&content=key-99&left=public&right=staging&address=" + paymentIP,
	}
	for _, route := range console.New(&ops.Ops{}, "", nil).Routes() {
		if route.Method != http.MethodGet {
			continue
		}
		l := listing{route: "console " + route.Path}
		for _, query := range queries {
			l.calls = append(l.calls, get(b, browser, base+route.Path+"?"+query, ""))
		}
		all = append(all, l)
	}
	return all
}

// grpcListings are the calls that filter by the caller's rights, where others name one thing.
func grpcListings(b *testing.B, user visitor) (all []listing) {
	conn := user.dial(nacostest.Options{})
	for _, route := range grpcapi.Routes() {
		if route.Access == ops.Filtered && route.Type != wire.TypeLockOperation {
			all = append(all, listing{route: "gRPC " + route.Type, calls: []func() bool{func() bool {
				_, err := conn.Raw(b.Context(), route.Type, everyField(route.Type))
				return err == nil
			}}})
		}
	}
	return all
}
