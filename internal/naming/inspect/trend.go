package inspect

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// Each node keeps an hour of samples, in memory.
const (
	sampleEvery = 10 * time.Second
	keptSamples = 360
)

// Sample is the figures at the end of ten seconds, or so far.
type Sample struct {
	// Time is when those seconds began, which is alike on all nodes.
	Time        time.Time `json:"time"`
	Instances   int       `json:"instances"`
	Connections int       `json:"connections"`
	// Pushes of instance lists were acknowledged in that time, after PushSeconds in all.
	Pushes      uint64  `json:"pushes"`
	PushSeconds float64 `json:"pushSeconds"`

	// byNamespace divides Instances. It stays on this node.
	byNamespace map[string]int
}

type trend struct {
	mu   sync.Mutex
	past []Sample
	// pushes and pushSeconds are the totals at the last of past.
	pushes      uint64
	pushSeconds float64
}

// Run takes samples until ctx ends.
func (f *Fleet) Run(ctx context.Context) {
	for {
		began := time.Now().Truncate(sampleEvery)
		if !clock.Sleep(ctx, time.Until(began.Add(sampleEvery))) {
			return
		}
		t, byNamespace := &f.trend, sizes(f.services.Registry.Instances.Summaries())
		t.mu.Lock()
		s := f.sample(began)
		s.byNamespace = byNamespace
		if n := len(t.past); n > 0 && maps.Equal(t.past[n-1].byNamespace, byNamespace) {
			s.byNamespace = t.past[n-1].byNamespace
		}
		t.past = append(t.past[max(0, len(t.past)+1-keptSamples):], s)
		t.pushes, t.pushSeconds = t.pushes+s.Pushes, t.pushSeconds+s.PushSeconds
		t.mu.Unlock()
	}
}

// sample needs the trend's lock.
func (f *Fleet) sample(began time.Time) Sample {
	pushes, seconds := f.services.Registry.Subscribers.PushDelays()
	return Sample{
		Time: began, Instances: f.services.Registry.Stats().Instances, Connections: f.sdks.Count(),
		Pushes: pushes - f.trend.pushes, PushSeconds: max(0, seconds-f.trend.pushSeconds),
	}
}

func (f *Fleet) samples() []Sample {
	f.trend.mu.Lock()
	defer f.trend.mu.Unlock()
	return append(slices.Clone(f.trend.past), f.sample(time.Now().Truncate(sampleEvery)))
}

func sizes(services []catalog.Summary) map[string]int {
	byNamespace := map[string]int{}
	for s := range timeslice.Values(services, 1) {
		byNamespace[s.Key.Namespace] += s.Addresses
	}
	return byNamespace
}

// InstanceTrend is Trend with only the Instances, of the namespaces that are allowed as a whole.
// It is empty for whoever may read a part of a namespace, of which no figures are kept.
func (f *Fleet) InstanceTrend(allowed naming.Allowed) (all []Sample) {
	verdicts := map[string]bool{}
	whole := func(namespace string) bool {
		if _, known := verdicts[namespace]; !known {
			verdicts[namespace] = allowed(catalog.ServiceKey{Namespace: namespace})
		}
		return verdicts[namespace]
	}
	services := f.services.Registry.Instances.Summaries()
	for s := range timeslice.Values(services, 1) {
		if !whole(s.Key.Namespace) && allowed(s.Key) {
			return nil
		}
	}
	samples := f.samples()
	samples[len(samples)-1].byNamespace = sizes(services)
	for _, s := range samples {
		own := Sample{Time: s.Time}
		for namespace, size := range s.byNamespace {
			if whole(namespace) {
				own.Instances += size
			}
		}
		all = append(all, own)
	}
	return all
}

// Trend returns the cluster's last hour, oldest first.
func (f *Fleet) Trend(ctx context.Context) []Sample {
	sums, nodes := map[int64]Sample{}, map[int64]int{}
	for _, reply := range f.askTrend.Gather(ctx, struct{}{}) {
		for _, s := range slices.CompactFunc(reply.Answer, func(a, b Sample) bool { return a.Time.Equal(b.Time) }) {
			at := s.Time.Unix()
			sum := sums[at]
			sums[at] = Sample{
				Time: s.Time, Instances: max(sum.Instances, s.Instances), Connections: sum.Connections + s.Connections,
				Pushes: sum.Pushes + s.Pushes, PushSeconds: sum.PushSeconds + s.PushSeconds,
			}
			nodes[at]++
		}
	}
	all := slices.SortedFunc(maps.Values(sums), func(a, b Sample) int { return a.Time.Compare(b.Time) })
	// A node whose clock is ahead has begun a sample that the others have not.
	if n := len(all); n > 1 && nodes[all[n-1].Time.Unix()] < nodes[all[n-2].Time.Unix()] {
		all = all[:n-1]
	}
	return all
}
