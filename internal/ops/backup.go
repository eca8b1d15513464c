package ops

import (
	"context"
	"fmt"
	"io"

	"golang.org/x/sync/semaphore"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/backup"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// maxDownloads bounds the backups that a node reads and packs at a time.
const maxDownloads = 2

// Backups hands out the durable data, secrets included.
type Backups struct {
	gate      auth.Gate
	source    *backup.Source
	timeline  timeline.Recorder
	downloads *semaphore.Weighted
}

// NewBackups returns the operations on backups.
func NewBackups(gate auth.Gate, source *backup.Source, events timeline.Recorder) *Backups {
	return &Backups{gate: gate, source: source, timeline: events, downloads: semaphore.NewWeighted(maxDownloads)}
}

// Download takes a backup, and returns the function that writes it out and
// lets go of it, which must be called once.
func (b *Backups) Download(ctx context.Context, caller auth.Caller, allowStale bool) (func(io.Writer) error, error) {
	who, err := administrator(ctx, b.gate, caller)
	if err != nil {
		return nil, err
	}
	if !b.downloads.TryAcquire(1) {
		return nil, fault.Errorf(fault.Throttled, "%d backups are being downloaded from this node already", maxDownloads)
	}
	taken, err := b.source.Take(ctx, allowStale)
	if err != nil {
		b.downloads.Release(1)
		return nil, err
	}
	b.timeline.Record(timeline.Event{
		Kind: timeline.Backup, Cause: "download", Actor: who.Name(), Client: caller.IP,
		Detail: message.Detail{Text: fmt.Sprintf("a backup up to log entry %d was asked for", taken.Index)},
	})
	return func(w io.Writer) error {
		defer b.downloads.Release(1)
		defer taken.Close()
		if err := taken.Encode(ctx, w); err != nil {
			return err
		}
		b.source.Downloaded(taken.Manifest)
		return nil
	}, nil
}
