package auth

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

const (
	maxObservations = 20_000
	// maxAddresses is how many of an application's addresses a line names.
	maxAddresses = 16
	maxPartShown = 256
)

// Violation is a kind of call that mode On would refuse.
type Violation struct {
	User   string `json:"user" doc:"Empty without a valid login."`
	App    string `json:"app" doc:"The name that the client gives itself."`
	Reason string `json:"reason" doc:"no-credentials, wrong-password, no-right, token-expired and so on."`
	Action Action `json:"action"`
	Resource
}

// Observation is one line of the report.
type Observation struct {
	Violation
	Calls     int64     `json:"calls"`
	Last      time.Time `json:"last"`
	Addresses []string  `json:"addresses" doc:"Up to 16 of the callers' addresses."`
}

func (o *Observation) addAddress(addr string) {
	if at, found := slices.BinarySearch(o.Addresses, addr); !found && len(o.Addresses) < maxAddresses {
		o.Addresses = slices.Insert(o.Addresses, at, addr)
	}
}

// Report says who would be refused what.
type Report struct {
	Since        time.Time     `json:"since,omitzero" doc:"Every node has observed since then. Absent if a node did not answer, does not observe, or cannot tell."`
	Observations []Observation `json:"observations"`
	Dropped      int64         `json:"dropped" doc:"Lines that were forgotten to make room for newer ones."`
	Unreachable  []string      `json:"unreachable" doc:"Nodes whose observations are missing."`
}

type observer struct {
	observed prometheus.Counter
	ask      peer.Method[struct{}, Report]

	mu      sync.Mutex
	lines   *lru.Cache[Violation, *Observation]
	dropped int64
	// since is when this node began to observe, or zero if it does not.
	since   time.Time
	unsaved bool
}

func newObserver(net peer.Net, observed prometheus.Counter) *observer {
	o := &observer{observed: observed, lines: newCache[Violation, *Observation](maxObservations)}
	o.ask = peer.NewMethod(net, "auth.observations", func(context.Context, peer.ID, struct{}) (Report, error) { return o.own(), nil })
	return o
}

func (o *observer) note(p *principal, action Action, r Resource, verdict error) {
	o.observed.Inc()
	r.Namespace, r.Group, r.Name = keep(r.Namespace, maxNameLength), keep(r.Group, maxNameLength), keep(r.Name, maxPartShown)
	violation := Violation{User: p.login.name, App: keep(p.app, maxNameLength), Reason: fault.From(verdict).Code, Action: action, Resource: r}
	o.mu.Lock()
	defer o.mu.Unlock()
	line, ok := o.lines.Get(violation)
	if !ok {
		line = &Observation{Violation: violation, Addresses: []string{}}
		evicted := o.lines.Add(violation, line)
		if evicted {
			o.dropped++
		}
	}
	o.unsaved = true
	line.Calls++
	line.Last = time.Now()
	if p.addr != (netip.Addr{}) {
		line.addAddress(p.addr.Unmap().String())
	}
}

// own returns this node's lines, the least recent first.
func (o *observer) own() Report {
	o.mu.Lock()
	defer o.mu.Unlock()
	report := Report{Since: o.since, Dropped: o.dropped}
	for _, line := range o.lines.Values() {
		copied := *line
		copied.Addresses = slices.Clone(line.Addresses)
		report.Observations = append(report.Observations, copied)
	}
	return report
}

// Report gathers from all nodes the lines last seen at or after since. It leaves
// out those whose user has been given the right meanwhile.
func (s *Service) Report(ctx context.Context, since time.Time) Report {
	report := Report{Observations: []Observation{}, Unreachable: []string{}}
	index := map[Violation]int{}
	var began []time.Time
	for _, reply := range s.observer.ask.Gather(ctx, struct{}{}) {
		began = append(began, reply.Answer.Since)
		if reply.Err != nil {
			report.Unreachable = append(report.Unreachable, reply.Member.Address)
		}
		report.Dropped += reply.Answer.Dropped
		for _, line := range reply.Answer.Observations {
			if line.Last.Before(since) || s.nowAllowed(line.Violation) {
				continue
			}
			if at, seen := index[line.Violation]; seen {
				report.Observations[at].merge(line)
			} else {
				index[line.Violation] = len(report.Observations)
				report.Observations = append(report.Observations, line)
			}
		}
	}
	if len(began) > 0 && !slices.ContainsFunc(began, time.Time.IsZero) {
		report.Since = slices.MaxFunc(append(began, since), time.Time.Compare)
	}
	slices.SortFunc(report.Observations, func(a, b Observation) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.App, b.App), cmp.Compare(a.User, b.User),
			cmp.Compare(a.Area, b.Area), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Action, b.Action), cmp.Compare(a.Reason, b.Reason))
	})
	return report
}

func (s *Service) nowAllowed(o Violation) bool {
	a := s.dir.user(o.User)
	return o.Reason == ErrNoRight.Code && a != nil && s.dir.allows(a, o.Action, o.Resource)
}

func (o *Observation) merge(other Observation) {
	o.Calls += other.Calls
	if other.Last.After(o.Last) {
		o.Last = other.Last
	}
	for _, addr := range other.Addresses {
		o.addAddress(addr)
	}
}
