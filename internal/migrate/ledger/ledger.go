// Package ledger remembers, in the cluster, what migrations have brought. So a
// later run can tell what was removed in Rollcall from what is new at the source.
// Configs are not in it: their history tells.
package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/hex"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

const (
	// MaxBatch is the most marks in one call of Add.
	MaxBatch  = 10_000
	maxMarks  = 500_000
	markBytes = 12

	bucket durable.Bucket[bool] = "migration.ledger"
)

// A Mark stands for one thing, at a fixed size.
type Mark string

// MarkOf returns the mark of a thing of some kind.
func MarkOf(kind, name string) Mark {
	sum := sha256.Sum256([]byte(kind + "\x00" + name))
	return Mark(hex.EncodeToString(sum[:markBytes]))
}

// Ledger is the set of marks.
type Ledger struct {
	log durable.Log
	add func(context.Context, []Mark) (struct{}, error)
}

// New registers the ledger with the log, which must not have started.
func New(log durable.Log) *Ledger {
	return &Ledger{log: log, add: durable.Command(log, "migration.mark", applyAdd)}
}

// Marks lists them all. It is never stale.
func (l *Ledger) Marks(ctx context.Context) (marks []Mark, err error) {
	if !l.log.Sync(ctx) {
		return nil, fault.New(fault.Unavailable, "migration.out-of-touch")
	}
	err = l.log.View(func(r durable.Reader) error {
		marks = list(r)
		return nil
	})
	return marks, err
}

func list(r durable.Reader) []Mark {
	marks := []Mark{}
	for key := range r.Scan(string(bucket), "") {
		marks = append(marks, Mark(key))
	}
	return marks
}

// Add remembers marks.
func (l *Ledger) Add(ctx context.Context, marks []Mark) error {
	if len(marks) > MaxBatch {
		return fault.New(fault.TooLarge, "migration.too-many-marks", MaxBatch)
	}
	for _, mark := range marks {
		if raw, err := hex.DecodeString(string(mark)); err != nil || len(raw) != markBytes {
			return fault.New(fault.Invalid, "migration.bad-mark", 2*markBytes)
		}
	}
	_, err := l.add(ctx, marks)
	return err
}

func applyAdd(tx durable.Tx, marks []Mark) (struct{}, error) {
	if len(list(tx))+len(marks) > maxMarks {
		return struct{}{}, fault.New(fault.TooLarge, "migration.ledger-full", maxMarks)
	}
	for _, mark := range marks {
		if err := bucket.Put(tx, string(mark), true); err != nil {
			return struct{}{}, err
		}
	}
	return struct{}{}, nil
}
