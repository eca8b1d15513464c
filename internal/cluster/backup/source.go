package backup

import (
	"context"
	"io"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/rollcall-registry/rollcall/internal/base/version"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
)

// Cluster is what a backup needs of a node's part in its cluster.
type Cluster interface {
	ID() string
	Ancestors() []string
	Net() peer.Net
	Copy(ctx context.Context, allowStale bool) (state *raftstore.Copy, fresh bool, err error)
}

// Source takes the backups of one node.
type Source struct {
	cluster Cluster
	last    prometheus.Gauge
}

// NewSource returns the source of a node's backups.
func NewSource(cluster Cluster, metrics prometheus.Registerer) *Source {
	return &Source{cluster: cluster, last: promauto.With(metrics).NewGauge(prometheus.GaugeOpts{
		Name: "rollcall_backup_last_download_timestamp_seconds",
		Help: "When this node last sent a whole, fresh backup to an administrator; 0 if not since its start.",
	})}
}

// A Backup has been taken and checked, and waits to be written out.
type Backup struct {
	Manifest
	state *raftstore.Copy
}

// Take fixes the durable data as it is now. The caller closes the result.
func (s *Source) Take(ctx context.Context, allowStale bool) (*Backup, error) {
	began := time.Now()
	state, fresh, err := s.cluster.Copy(ctx, allowStale)
	if err != nil {
		return nil, err
	}
	return &Backup{state: state, Manifest: Manifest{
		Kind: kind, Format: format, DataFormat: raftstore.Format, Version: version.String(),
		Cluster: s.cluster.ID(), Ancestors: s.cluster.Ancestors(), Node: s.cluster.Net().Self().Address, Time: began.UTC(),
		Index: state.Index, Term: state.Term, Fresh: fresh,
	}}, nil
}

// Downloaded notes that the whole of a backup has left the node.
func (s *Source) Downloaded(m Manifest) {
	if m.Fresh {
		s.last.Set(float64(m.Time.Unix()))
	}
}

// Encode writes the backup as a file's content, at the pace of w.
func (b *Backup) Encode(ctx context.Context, w io.Writer) error {
	return encode(ctx, w, b.Manifest, b.state.Each)
}

// Close lets the node reuse the space of what has changed since.
func (b *Backup) Close() { b.state.Close() }
