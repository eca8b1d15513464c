package naming

import (
	"maps"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

// SlowAfter is how long a pushed subscriber may be behind before it counts as slow.
const SlowAfter = time.Second

// Stats are the figures of one node.
type Stats struct {
	ephemeral.Counts
	Services, Instances int
	// Subscriptions are pushed to, Slow of them in vain; Pollers ask by themselves.
	Subscriptions, Slow, Pollers int
	Frozen                       bool
	Paused                       time.Duration
}

// Stats returns the node's figures.
func (s *Service) Stats() (stats Stats) {
	r, subs := s.registry, s.Subscribers
	r.walk(func() {
		stats = Stats{Counts: r.ephemeral.Counts(), Frozen: r.ephemeral.Frozen(), Paused: r.now.Paused()}
		stats.Services, stats.Instances = r.catalog.Size()
	})
	subs.walk(func() { stats.Subscriptions, stats.Pollers = subs.attached-len(subs.pollers), len(subs.pollers) })
	for _, lag := range subs.Lags() {
		stats.Slow += lag.Subscribers
	}
	return stats
}

// Lag is how many subscribers of a service leave a push unanswered, and the
// longest time for which one has.
type Lag struct {
	Service     catalog.ServiceKey `json:"service"`
	Subscribers int                `json:"subscribers"`
	Longest     time.Duration      `json:"longest"`
}

// Lags returns the services that have slow subscribers on this node.
func (s *Subscribers) Lags() []Lag {
	return collect(s, maps.Values(s.topics), func(t *topic) (Lag, bool) {
		lag := Lag{Service: t.key}
		if t.behind == 0 {
			return lag, false
		}
		for sub := range s.subsOf(t) {
			if behind := s.now.Ran - sub.staleAt; sub.stale && behind > SlowAfter && !sub.via.Polls() {
				lag.Subscribers, lag.Longest = lag.Subscribers+1, max(lag.Longest, behind)
			}
		}
		return lag, lag.Subscribers > 0
	})
}

// Want is how many subscribers of a service are given no instance.
type Want struct {
	Service     catalog.ServiceKey `json:"service"`
	Subscribers int                `json:"subscribers"`
	// Served is true if they once were given one.
	Served bool `json:"served,omitempty"`
}

// Wants returns the services whose subscribers on this node have nothing to call.
// Whoever has asked only once is no subscriber.
func (s *Subscribers) Wants() []Want {
	return collect(s, maps.Values(s.topics), func(t *topic) (Want, bool) {
		want := Want{Service: t.key, Served: t.served}
		if len(s.registry.catalog.View(t.key).Instances) > 0 {
			return want, false
		}
		for sub := range s.subsOf(t) {
			if sub.via != ViaPoll || sub.pollEvery > 0 {
				want.Subscribers++
			}
		}
		return want, want.Subscribers > 0
	})
}

// PushDelays returns how many pushes of this node were acknowledged since it
// started, and the seconds that they took in all.
func (s *Subscribers) PushDelays() (pushes uint64, seconds float64) {
	var metric dto.Metric
	_ = s.pushDelay.Write(&metric) // A histogram's Write cannot fail.
	return metric.GetHistogram().GetSampleCount(), metric.GetHistogram().GetSampleSum()
}

// collector takes all gauges from one walk over the state.
type collector struct{ service *Service }

func (c collector) Describe(descs chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, descs) }

func (c collector) Collect(out chan<- prometheus.Metric) {
	stats := c.service.Stats()
	emit := func(kind prometheus.ValueType, name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("rollcall_"+name, help, nil, nil), kind, value)
	}
	gauge := func(name, help string, value int) { emit(prometheus.GaugeValue, name, help, float64(value)) }
	gauge("naming_services", "Services in the cluster.", stats.Services)
	gauge("naming_instances", "Addresses that have an instance, summed over the services.", stats.Instances)
	gauge("naming_owned_instances", "Ephemeral instances whose session is on this node.", stats.Owned)
	gauge("naming_subscriptions", "Subscriptions on this node's connections.", stats.Subscriptions)
	gauge("naming_slow_subscriptions", "Subscriptions that have been behind for over a second.", stats.Slow)
	gauge("naming_pollers", "Clients that poll this node, per service.", stats.Pollers)
	gauge("guard_addresses_in_doubt", "Addresses in the cluster whose sessions are all lost or overdue.", stats.InDoubt)
	gauge("guard_held_instances", "Instances that this node holds without a live session.", stats.Held)
	gauge("guard_common_held_instances", "Held instances that were lost along with many others. Alert on this.", stats.Common)
	gauge("guard_tombstones", "Tombstones that this node wrote.", stats.Tombstones)
	frozen := 0
	if stats.Frozen {
		frozen = 1
	}
	gauge("guard_frozen", "1 while an operator has frozen eviction.", frozen)
	emit(prometheus.CounterValue, "node_paused_seconds_total", "Time during which this node did not run.", stats.Paused.Seconds())
}
