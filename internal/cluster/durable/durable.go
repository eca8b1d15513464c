// Package durable is what the domain knows of the replicated log: commands go
// in, and a key-value state that every node agrees on comes out.
package durable

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

var (
	// ErrNoQuorum means that a command did not enter the log, and never takes effect.
	ErrNoQuorum = fault.Define(fault.Unavailable, "no-quorum")
	// ErrInDoubt means that a leader may have taken a command, and none confirmed it in time.
	ErrInDoubt = fault.Define(fault.Unavailable, "in-doubt")
	// ErrNotUpgraded means that a command was kept out of the log, since a member could not have applied it.
	ErrNotUpgraded = fault.Define(fault.Unavailable, "not-upgraded")
)

// Reader is a consistent view of the state. A bucket that was never written is
// empty. The bytes it returns are valid only while the view is open.
type Reader interface {
	// Get returns nil for an absent key.
	Get(bucket, key string) []byte
	// Scan yields the keys that start with prefix, in ascending order.
	Scan(bucket, prefix string) iter.Seq2[string, []byte]
}

// Tx is the state while one command is applied. A bucket must not be written
// while it is being scanned.
type Tx interface {
	Reader
	Put(bucket, key string, value []byte)
	Delete(bucket, key string)
	// Index is the command's position in the log: unique and rising.
	Index() uint64
	// Time is when the command was proposed, the same on every node.
	Time() time.Time
	// AfterCommit runs f once the writes are visible, in log order and before
	// Propose returns on this node. f must not block or propose.
	AfterCommit(f func())
	// Record puts an event on the timeline if the command takes effect, once for the
	// whole cluster. The log adds the time, the node and the proposer's Origin.
	Record(event timeline.Event)
}

// Apply executes one command. It runs on every node and must be deterministic.
// If it returns an error, its writes, records and AfterCommit calls are dropped.
type Apply func(tx Tx, payload []byte) (result []byte, err error)

// Log is the replicated log and the state built from it. Handle and OnLoad are
// called while the node is wired, before the log starts.
type Log interface {
	// Handle names the function that applies commands of one kind.
	Handle(kind string, apply Apply)
	// OnLoad names a function that rebuilds what its owner keeps in memory. It
	// runs at start and whenever a snapshot has replaced the state, never
	// while a command is being applied.
	OnLoad(load func(Reader) error)
	// Propose commits a command through the leader and returns once this node
	// has applied it. An error of Apply comes back as a *fault.Error. The command has
	// no effect after any error but ErrInDoubt.
	Propose(ctx context.Context, kind string, payload []byte) ([]byte, error)
	// View reads this node's state.
	View(read func(Reader) error) error
	// Sync waits until this node has applied all that was committed before the
	// call. It returns false when the node is out of touch with the leader.
	Sync(ctx context.Context) (inTouch bool)
	// Leading reports whether this node leads, so that one node does the upkeep.
	Leading() bool
}

// Command registers a kind of command whose argument and result travel as
// JSON, and returns the function that proposes it. JSON does not keep invalid
// UTF-8 in a string, so text that must stay exact belongs in a []byte.
func Command[C, R any](log Log, kind string, apply func(Tx, C) (R, error)) func(context.Context, C) (R, error) {
	log.Handle(kind, func(tx Tx, payload []byte) ([]byte, error) {
		var command C
		if err := Unmarshal(payload, &command); err != nil {
			return nil, fmt.Errorf("decode %s: %w", kind, err)
		}
		result, err := apply(tx, command)
		if err != nil {
			return nil, err
		}
		return json.Marshal(result)
	})
	return func(ctx context.Context, command C) (result R, err error) {
		payload, err := json.Marshal(command)
		if err != nil {
			return result, fmt.Errorf("encode %s: %w", kind, err)
		}
		reply, err := log.Propose(ctx, kind, payload)
		if err != nil {
			return result, err
		}
		err = Unmarshal(reply, &result)
		return result, err
	}
}

// Revised is Command for a command that has gained fields, which a node of an
// earlier version would drop. strip returns the command without them, and whether
// it had any. With them it is of the kind revised, and while a member does not
// know that kind it is proposed without them, so that an upgrade holds up no write.
func Revised[C, R any](log Log, kind, revised string, apply func(Tx, C) (R, error), strip func(C) (C, bool)) func(context.Context, C) (R, error) {
	proposeOld, proposeNew := Command(log, kind, apply), Command(log, revised, apply)
	return func(ctx context.Context, command C) (R, error) {
		stripped, differs := strip(command)
		if differs {
			if result, err := proposeNew(ctx, command); !errors.Is(err, ErrNotUpgraded) {
				return result, err
			}
		}
		return proposeOld(ctx, stripped)
	}
}
