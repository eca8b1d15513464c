// Package doctor approaches servers as an SDK on this machine would, and names
// what stands in the way. It changes nothing.
package doctor

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// Check names something that is looked at.
type Check string

// The checks, in the order in which they are made.
const (
	HTTP      Check = "http"
	Ready     Check = "ready"
	Login     Check = "login"
	GRPC      Check = "grpc"
	Namespace Check = "namespace"
	Quota     Check = "quota"
	Clock     Check = "clock"
	Cluster   Check = "cluster"
	Agreement Check = "agreement"
	DataKey   Check = "data-key"
)

// Verdict is the outcome of a check.
type Verdict string

// The verdicts.
const (
	OK      Verdict = "ok"
	Fault   Verdict = "fault"
	Warning Verdict = "warning" // Clients work, but an operator should act.
	Skipped Verdict = "skipped" // An earlier fault is in the way.
)

// A Finding is the outcome of one check of one server, or of all together.
type Finding struct {
	Server  string  `json:"server,omitempty"`
	Check   Check   `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
}

// Server is one entry of an SDK's list of servers.
type Server struct {
	// URL has a scheme, a host and a port.
	URL         *url.URL
	TLS         *tls.Config
	Credentials auth.Credentials
}

// Options describe the client that is imitated. Their tags make them the flags of the command.
type Options struct {
	Servers     []Server      `kong:"-"`
	Namespace   string        `short:"n" default:"public" help:"Namespace that the application is given."`
	ContextPath string        `default:"/nacos" placeholder:"PATH" help:"Prefix of the Nacos HTTP API (default: ${default})."`
	GRPCOffset  int           `default:"1000" help:"What the SDK adds to the HTTP port to find the gRPC port."`
	Timeout     time.Duration `default:"10s" help:"Time for each step."`
	OnlyReady   bool          `help:"Check only that the node is ready, which needs no login: a container's health check."`
	// Now is this machine's clock.
	Now func() time.Time `kong:"-"`
}

// Examine makes every check of every server.
func Examine(ctx context.Context, options Options) (findings []Finding) {
	visits := make([]*visit, len(options.Servers))
	var wg sync.WaitGroup
	for i, server := range options.Servers {
		visits[i] = &visit{Server: server, options: options, clusters: map[string]string{}}
		wg.Go(func() { visits[i].run(ctx) })
	}
	wg.Wait()
	clusters := map[string]string{}
	for _, v := range visits {
		findings = append(findings, v.findings...)
		maps.Copy(clusters, v.clusters)
	}
	if len(clusters) > 1 {
		findings = append(findings, Finding{Check: Agreement, Verdict: Fault, Detail: fmt.Sprintf(
			"the nodes %s are in %d separate clusters, so clients see different data: give all of them the same --peers, and all but one an empty directory",
			strings.Join(slices.Sorted(maps.Values(clusters)), ", "), len(clusters))})
	}
	return findings
}

// A visit is the examination of one server.
type visit struct {
	Server
	options  Options
	findings []Finding

	token string
	// admitted says that the server takes this client's calls.
	admitted bool
	// clusters has the address of a node for each cluster that answered.
	clusters map[string]string
}

func (v *visit) run(ctx context.Context) {
	answers := v.checkHTTP(ctx)
	if !answers || v.options.OnlyReady {
		return
	}
	v.admitted = v.checkLogin(ctx)
	v.checkGRPC(ctx)
	if !v.admitted {
		for _, check := range []Check{Namespace, Quota, Clock, Cluster, Agreement, DataKey} {
			v.note(check, Skipped, "it needs a login")
		}
		return
	}
	v.checkNamespace(ctx)
	v.checkQuota(ctx)
	v.checkClock(ctx)
	v.checkCluster(ctx)
}

// note records a finding, and reports whether all was well.
func (v *visit) note(check Check, verdict Verdict, format string, args ...any) bool {
	v.findings = append(v.findings, Finding{Server: v.URL.Host, Check: check, Verdict: verdict, Detail: fmt.Sprintf(format, args...)})
	return verdict == OK
}

func (v *visit) checkCluster(ctx context.Context) {
	health, err := ask(ctx, v, ops.ClusterHealth, ops.Verification{Verify: ops.Duration{Duration: v.options.Timeout / 2}})
	if err != nil {
		v.note(Cluster, Fault, "cannot ask: %v", err)
		return
	}
	const more = "see `rollcall cluster status`"
	switch {
	case !health.HasLeader:
		v.note(Cluster, Fault, "there is no leader, so durable writes fail; %d of %d nodes do not answer: %s", health.Down, health.Members, more)
	case health.Down > 0:
		v.note(Cluster, Fault, "%d of %d nodes do not answer: %s", health.Down, health.Members, more)
	default:
		v.note(Cluster, OK, "it has a leader, and %d of %d nodes answer", health.Members, health.Members)
	}
	if skew := time.Duration(health.ClockSkewMs) * time.Millisecond; skew > cluster.MaxClockSkew {
		v.note(Clock, Fault, "clock skew: the nodes' clocks are %v apart, so tokens and locks end at different times: %s", skew.Round(time.Second), more)
	}
	switch {
	case health.Damaged > 0:
		v.note(Agreement, Fault, "the files of %d of %d nodes are damaged: %s", health.Damaged, health.Members, more)
	case health.Durable == cluster.Disagree:
		v.note(Agreement, Fault, "the nodes disagree: they hold different durable data; %s", more)
	case health.Instances == cluster.Disagree:
		v.note(Agreement, Fault, "the nodes disagree: they list different instances; %s", more)
	case health.Durable == cluster.Unknown:
		v.note(Agreement, Skipped, "too few nodes answer to tell whether they agree")
	case health.Durable == cluster.Unsettled || health.Instances == cluster.Unsettled:
		v.note(Agreement, Skipped, "the data was changing, or a node lags or has not verified its files: ask again, with a longer --timeout")
	case health.Repaired > 0:
		v.note(Agreement, OK, "the nodes that answer hold the same data, but %d repaired damaged files, so a disk may be failing: %s", health.Repaired, more)
	default:
		v.note(Agreement, OK, "the nodes that answer hold the same data")
	}
	v.checkSealing(health.Sealing)
}

func (v *visit) checkSealing(sealing cluster.Sealing) {
	switch sealing {
	case cluster.Sealed:
		v.note(DataKey, OK, "the nodes that answer seal their data")
	case cluster.Local:
		v.note(DataKey, OK, "the data is not sealed, and no other machine reaches the server")
	case cluster.KeysDiffer:
		v.note(DataKey, Warning, "the nodes have different data keys: see `rollcall cluster status`")
	case cluster.Unsealed:
		v.note(DataKey, Warning, "configs and credentials are stored unencrypted: set ROLLCALL_DATA_KEY on every node")
	default:
		v.note(DataKey, Skipped, "this version of the server cannot seal its data")
	}
}
