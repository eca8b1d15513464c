package audit

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

const (
	// gatherTime is how long a note waits for others to share its command.
	gatherTime = time.Second
	maxBatch   = 1024
	// flushPatience is how long a reader of the log, or a node that stops, waits for the notes to be written.
	flushPatience = 2 * time.Second
	flushRetry    = 20 * time.Millisecond
)

// lastBatches has the ID of each node's last batch, so that one in doubt can be proposed again.
const lastBatches durable.Bucket[string] = "audit.batch"

type batch struct {
	Node    peer.ID  `json:"node"`
	ID      string   `json:"id"`
	Records []Record `json:"records"`
}

func applyBatch(tx durable.Tx, b batch) (none struct{}, _ error) {
	last, _, err := lastBatches.Get(tx, string(b.Node))
	if err != nil || last == b.ID {
		return none, err
	}
	if err := lastBatches.Put(tx, string(b.Node), b.ID); err != nil {
		return none, err
	}
	return none, appendAll(tx, b.Records...)
}

func (l *Log) writeNotes(ctx context.Context) {
	for l.notes.wake.Wait(ctx) && clock.Sleep(ctx, gatherTime) {
		l.flush(ctx)
	}
}

// Flush writes what this node has noted and counted, if the log takes it soon. Otherwise that goes on waiting.
func (l *Log) Flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushPatience)
	defer cancel()
	l.notes.count()
	l.flush(ctx)
}

// LastFlush is Flush for a node that stops. It also waits for a leader, since it may just have handed over.
func (l *Log) LastFlush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushPatience)
	defer cancel()
	l.notes.count()
	for l.Active() {
		written := l.flush(ctx)
		if written || !clock.Sleep(ctx, flushRetry) {
			return
		}
	}
}

// flush reports whether it has written all that was waiting.
func (l *Log) flush(ctx context.Context) bool {
	select {
	case l.flushing <- struct{}{}:
		defer func() { <-l.flushing }()
	case <-ctx.Done():
		return false
	}
	for left := l.notes.waiting() + len(l.unsent.Records); left > 0; {
		// Asking first keeps the tries out of the count of failed writes.
		if !l.Active() || !l.options.Cluster.HasLeader() {
			l.notes.wake.Send()
			return false
		}
		if l.unsent.Records == nil {
			self := l.options.Cluster.Net().Self()
			l.unsent = batch{Node: self.ID, ID: rand.Text(), Records: l.notes.next(maxBatch)}
			for i := range l.unsent.Records {
				l.unsent.Records[i].Node = self.Address
			}
		}
		if _, err := l.write(ctx, l.unsent); err != nil {
			l.options.Logger.Debug("the audit log does not take this node's notes yet", "error", err)
			l.notes.wake.Send()
			return false
		}
		left, l.unsent = left-len(l.unsent.Records), batch{}
	}
	return true
}
