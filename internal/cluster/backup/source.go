package backup

import (
	"context"
	"io"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/base/version"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// maxDownloads bounds the backups that a node reads and packs at a time.
const maxDownloads = 2

// Cluster is what a backup needs of a node's part in its cluster.
type Cluster interface {
	ID() string
	Ancestors() []string
	Net() peer.Net
	Copy(ctx context.Context, allowStale bool) (state *raftstore.Copy, fresh bool, err error)
}

// Source takes the backups of one node.
type Source struct {
	cluster   Cluster
	keys      seal.Keys
	last      prometheus.Gauge
	downloads *semaphore.Weighted
}

// NewSource returns the source of a node's backups, which are sealed if there is a key.
func NewSource(cluster Cluster, keys seal.Keys, metrics prometheus.Registerer) *Source {
	return &Source{cluster: cluster, keys: keys, downloads: semaphore.NewWeighted(maxDownloads), last: metric.Gauge(metrics, "rollcall_backup_last_download_timestamp_seconds", "When this node last sent a whole, fresh backup to an administrator; 0 if not since its start.")}
}

// A Backup has been taken and checked, and waits to be written out.
type Backup struct {
	Manifest
	state *raftstore.Copy
	keys  seal.Keys
}

// Take fixes the durable data as it is now. The caller closes the result.
func (s *Source) Take(ctx context.Context, allowStale bool) (*Backup, error) {
	began := time.Now()
	state, fresh, err := s.cluster.Copy(ctx, allowStale)
	if err != nil {
		return nil, err
	}
	return &Backup{state: state, keys: s.keys, Manifest: Manifest{
		Kind: kind, Format: format, DataFormat: raftstore.Format, Version: version.String(),
		Cluster: s.cluster.ID(), Ancestors: s.cluster.Ancestors(), Node: s.cluster.Net().Self().Address, Time: began.UTC(),
		Index: state.Index, Term: state.Term, Fresh: fresh,
	}}, nil
}

// Download takes a backup for whoever durable.By named, and records that. It returns the
// function that writes the backup out and lets go of it, which must be called once.
func (s *Source) Download(ctx context.Context, allowStale bool, events timeline.Recorder) (func(io.Writer) error, error) {
	admitted := s.downloads.TryAcquire(1)
	if !admitted {
		return nil, fault.New(fault.Throttled, "backup.too-many", maxDownloads)
	}
	taken, err := s.Take(ctx, allowStale)
	if err != nil {
		s.downloads.Release(1)
		return nil, err
	}
	event := timeline.Event{Kind: timeline.Backup, Cause: "download", Detail: message.NewDetail("backup.requested", taken.Index)}
	events.Record(durable.OriginOf(ctx).Sign(event))
	return func(w io.Writer) error {
		defer s.downloads.Release(1)
		defer taken.Close()
		err := taken.Encode(ctx, w)
		if err == nil && taken.Fresh {
			s.last.Set(float64(taken.Time.Unix()))
		}
		return err
	}, nil
}

// Encode writes the backup as a file's content, at the pace of w.
func (b *Backup) Encode(ctx context.Context, w io.Writer) error {
	return encodeSealed(ctx, w, b.keys, b.Manifest, b.state.Each)
}

// Close lets the node reuse the space of what has changed since.
func (b *Backup) Close() { b.state.Close() }
