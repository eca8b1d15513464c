package cluster

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// BenchmarkFailover times a publish through a follower that begins as the
// leader goes. A killed leader's ports refuse; a vanished one's stay silent, as
// after a power cut. The baseline leaves the leader alone.
func BenchmarkFailover(b *testing.B) {
	l := newLab(b)
	c := harness.StartCluster(b, 3, l.host)
	for _, fault := range []struct {
		name        string
		cause, mend func(leader *harness.Node)
	}{
		{"none", func(*harness.Node) {}, func(*harness.Node) {}},
		{"killed", func(n *harness.Node) { n.Kill() }, (*harness.Node).Start},
		{"vanished", func(n *harness.Node) { n.Freeze() }, (*harness.Node).Restart},
	} {
		b.Run(fault.name, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				leader := leaderOf(b, c)
				began := time.Now()
				fault.cause(leader)
				publish(b, except(c, leader)[len(times)%2], "limit", fault.name+strconv.Itoa(len(times)))
				times = append(times, time.Since(began))
				fault.mend(leader)
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op") // It would count the restarts.
			b.ReportMetric(times[len(times)/2].Seconds(), "p50-s")
			b.ReportMetric(times[len(times)-1].Seconds(), "max-s")
		})
	}
}
