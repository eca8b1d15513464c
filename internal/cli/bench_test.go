package cli_test

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/certs/certstest"
	"github.com/rollcall-registry/rollcall/internal/cli/bench"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func briefBench(args ...string) []string {
	return append(strings.Fields("bench --duration 50ms --warm-up 0s --concurrency 2 --instances 10 --configs 2 --rate 100"), args...)
}

func TestBenchComparesServers(t *testing.T) {
	a, b := nodetest.Start(t), nodetest.Start(t)
	r := against(t, b, briefBench("query", "--rounds", "2", "--server", a.HTTPAddress())...)
	require.Zero(t, r.code, r.err)
	require.Regexp(t, `QUERY +`+a.HTTPAddress()+` +`+b.HTTPAddress(), r.out)
	require.Regexp(t, `p99( +[\d.]+ ms \([\d.]+ to [\d.]+\)){2}\n`, r.out)
	require.Regexp(t, `failed, wrong +0, 0 +0, 0`, r.out)
	require.Contains(t, r.err, "round 2 of 2: deregistering")
}

func TestBenchReportsAProcess(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	result := decode[bench.Result](t, nodetest.Start(t), briefBench("read", "--rounds", "1", "--pid", strconv.Itoa(os.Getpid()))...)
	figures := map[string]float64{}
	for _, f := range result.Figures {
		figures[f.Name] = f.Median
	}
	require.Contains(t, figures, "cpu/call")
	require.Greater(t, figures["resident"], 10.0)
}

func TestBenchLogsInOverTLS(t *testing.T) {
	ownHome(t)
	ca := certstest.NewAuthority(t)
	n := nodetest.Start(t, withAuth("on"), func(s *node.Settings) {
		ip, _, _ := strings.Cut(s.Listen, ":")
		own := ca.Issue("node", ip)
		s.TLSCert, s.TLSKey = own.Cert, own.Key
	})
	args := briefBench("register", "http-read", "--rounds", "1", "--server", "https://"+n.HTTPAddress(), "--ca-cert", ca.File)
	refused := rollcall(t, "", args...)
	require.Equal(t, 1, refused.code)
	require.Contains(t, refused.err, "code 403")
	require.NotContains(t, refused.err, "clean-up failed", "nothing was made")

	t.Setenv("ROLLCALL_PASSWORD", "admin-secret")
	r := rollcall(t, "", append(args, "--username", "nacos")...)
	require.Zero(t, r.code, r.err)
	require.NotContains(t, r.out+r.err, "admin-secret")
}

func TestBenchRefusesBadInput(t *testing.T) {
	for args, want := range map[string]string{
		"regster":                    `no workload "regster"`,
		"--pid 1 --pid 2":            "one --pid for each --server",
		"--rounds 0":                 "must be positive",
		"query --instances 15":       "a multiple of",
		"query --instances 90000000": "must be between",
		"query --duration 1000h":     "no more than",
	} {
		r := rollcall(t, "", strings.Fields("bench --server "+nodetest.Address()+" "+args)...)
		require.Equal(t, 2, r.code, args)
		require.Contains(t, r.err, want)
	}
}
