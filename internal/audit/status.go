package audit

import (
	"context"
	"encoding/hex"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// ErrNotBegun means that there is no log yet, since a member could not keep it.
var ErrNotBegun = fault.Define(fault.Unavailable, "audit-not-begun")

// Status says what the log holds.
type Status struct {
	Keep    clock.Duration `json:"keep"`
	Size    int64          `json:"size"`
	Streams []Extent       `json:"streams"`
	Head    string         `json:"head" doc:"The number and hash of each stream's last record. Keep it elsewhere, to verify the log against later."`
	Waiting int            `json:"waiting" doc:"The logins, reads and the like that this node has not yet been able to write."`
}

// An Extent says what a stream holds.
type Extent struct {
	Stream  Stream    `json:"stream"`
	Records uint64    `json:"records"`
	Removed uint64    `json:"removed" doc:"The records that have expired or made room."`
	Oldest  time.Time `json:"oldest,omitzero"`
	Bytes   int64     `json:"bytes"`
	Limit   int64     `json:"limit"`
}

// Status reads this node's copy.
func (l *Log) Status() (Status, error) {
	stored, head := l.settings.Load(), Head{}
	status := Status{Keep: clock.Duration{Duration: stored.Keep}, Size: stored.Size, Waiting: l.notes.waiting()}
	err := l.log.View(func(state durable.Reader) error {
		for _, stream := range Streams {
			c, _, err := chains.Get(state, string(stream))
			if err != nil {
				return err
			}
			oldest := timeOf(state.Get(stream.bucket(), keyOf(c.Removed+1)))
			status.Streams = append(status.Streams, Extent{stream, c.Last - c.Removed, c.Removed, oldest, c.Bytes, c.Limit})
			if c.Last > 0 {
				head[stream] = Link{c.Last, hex.EncodeToString(c.Hash)}
			}
		}
		return nil
	})
	status.Head = head.String()
	return status, err
}

// Sync comes before a reading: it writes this node's notes and catches up with the leader, which it
// reports. It fails if there is no log, so that nobody takes that for a log in which nothing happened.
func (l *Log) Sync(ctx context.Context) (inTouch bool, _ error) {
	_ = l.Prepare(ctx) // If it fails, the log is as it was.
	inTouch = l.log.Sync(ctx)
	if inTouch {
		l.Flush(ctx)
	}
	if l.Active() {
		return inTouch, nil
	}
	if err := l.options.Cluster.AllKnow(ctx, BeginKind); err != nil {
		return inTouch, ErrNotBegun.With("audit.waits-for", fault.From(err))
	}
	return inTouch, ErrNotBegun
}

func (l *Log) registerMetrics() {
	m := l.options.Metrics
	metric.Flag(m, "rollcall_audit_active", "1 once the audit log has begun, which takes every member to be upgraded.", l.Active)
	metric.GaugeFunc(m, "rollcall_audit_waiting", "Logins, failures, reads and the like that this node has not yet written.", l.notes.waiting)
	if m != nil {
		m.MustRegister(usage{l, prometheus.NewDesc("rollcall_audit_fill_ratio", "How much of its share a stream of the audit log takes.", []string{"stream"}, nil)})
	}
}

type usage struct {
	log  *Log
	fill *prometheus.Desc
}

func (u usage) Describe(to chan<- *prometheus.Desc) { to <- u.fill }

func (u usage) Collect(to chan<- prometheus.Metric) {
	status, _ := u.log.Status() // Damage has metrics of its own.
	for _, s := range status.Streams {
		to <- prometheus.MustNewConstMetric(u.fill, prometheus.GaugeValue, float64(s.Bytes)/float64(max(s.Limit, 1)), string(s.Stream))
	}
}
