package audit

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// chains has each stream's chain, once the log has begun.
const chains durable.Bucket[chain] = "audit.chain"

const (
	// overhead is what a record takes in the state file beside its own bytes: its seal, its checksum, and a key and a header for each.
	overhead = 110
	// maxSlack is how far below its limit a full stream is cut, so that few records tell of cuts.
	maxSlack = 256 << 10
	// maxCut bounds the records that a command removes, beyond as many as it adds.
	maxCut = 4096
)

// The causes of a record that tells of a cut. Its arguments are how many went, and the number of the last.
const (
	causeExpired   = "expired"
	causeDisplaced = "displaced"
)

// A chain has the records from Removed+1 to Last.
type chain struct {
	Removed uint64 `json:"removed"`
	Last    uint64 `json:"last"`
	Hash    []byte `json:"hash"`
	Bytes   int64  `json:"bytes"`
	Limit   int64  `json:"limit"`
}

func (s Stream) bucket() string { return "audit.records." + string(s) }

// sizeOf is what a record counts against its stream's limit. The added fifth is the room that
// stays free in the file's pages. Nodes must count alike, so it is the same without a data key.
func sizeOf(raw []byte) int64 { return int64(len(raw)+overhead) * 6 / 5 }

// keyOf sorts by number, and gives the records of a block one prefix.
func keyOf(number uint64) string { return fmt.Sprintf("%012x", number) }

// streamOf sorts a change. It is part of what commands do, so it must give the same on every node.
func streamOf(e *timeline.Event) (_ Stream, kept bool) {
	switch {
	case e.Cause == "health-check": // Nobody's doing, and a flapping instance makes any number.
		return "", false
	case e.Cause == "logged-out":
		return Logins, true
	case e.Kind == timeline.GlassBroken:
		return Admin, true
	case e.Service != "" || e.Instance != "":
		return Services, true
	case e.DataID != "" || e.Kind == timeline.ChangeRequest:
		return Configs, true
	default:
		return Admin, true
	}
}

// Begun reports whether changes are recorded in that state.
func (*Log) Begun(state durable.Reader) bool { return state.Get(string(chains), string(Admin)) != nil }

// Append records the changes of a command as a part of it. Until the log has
// begun it writes nothing, so that nodes of the first release have the same state.
func (*Log) Append(tx durable.Tx, changes []timeline.Change) error {
	records := make([]Record, 0, len(changes))
	for i := range changes {
		if stream, kept := streamOf(&changes[i].Event); kept {
			r := recordOf(&changes[i].Event, changes[i].Remote)
			r.Stream = stream
			records = append(records, r)
		}
	}
	return appendAll(tx, records...)
}

func appendAll(tx durable.Tx, records ...Record) error {
	for _, stream := range Streams {
		var w *writer
		added := 0
		for i := range records {
			if records[i].Stream != stream {
				continue
			}
			if w == nil {
				var err error
				if w, err = openWriter(tx, stream); w == nil {
					return err
				}
			}
			w.add(records[i])
			added++
		}
		if w == nil {
			continue
		}
		w.fit(maxCut + added)
		if err := w.save(); err != nil {
			return err
		}
	}
	return nil
}

// A writer changes one stream in one command.
type writer struct {
	chain
	tx     durable.Tx
	stream Stream
}

// openWriter returns nil if the log has not begun.
func openWriter(tx durable.Tx, stream Stream) (*writer, error) {
	c, found, err := chains.Get(tx, string(stream))
	if !found {
		return nil, err
	}
	return &writer{c, tx, stream}, nil
}

func (w *writer) save() error { return chains.Put(w.tx, string(w.stream), w.chain) }

func (w *writer) add(r Record) {
	w.Last++
	r.Stream, r.Number = w.stream, w.Last
	raw := r.encode(w.Hash)
	sum := sha256.Sum256(raw)
	w.Hash, w.Bytes = sum[:], w.Bytes+sizeOf(raw)
	w.tx.Put(w.stream.bucket(), keyOf(w.Last), raw)
}

// fit makes a stream that is over its limit smaller, by at most so many records.
func (w *writer) fit(most int) {
	if w.Bytes > w.Limit {
		room := w.Limit - min(w.Limit/16, maxSlack)
		w.cut(causeDisplaced, "audit.displaced", most, func([]byte) bool { return w.Bytes > room })
	}
}

func (w *writer) expire(before time.Time) {
	w.cut(causeExpired, "audit.expired", maxCut, func(raw []byte) bool { return timeOf(raw).Before(before) })
}

// cut removes the oldest records while they are due. It says so at the end of
// the chain, which is how a verifier tells it from a theft of the beginning.
func (w *writer) cut(cause, code string, most int, due func(raw []byte) bool) {
	count := 0
	for ; count < most && w.Removed < w.Last; count++ {
		key := keyOf(w.Removed + 1)
		raw := w.tx.Get(w.stream.bucket(), key)
		if !due(raw) {
			break
		}
		w.Removed, w.Bytes = w.Removed+1, w.Bytes-sizeOf(raw)
		w.tx.Delete(w.stream.bucket(), key)
	}
	if count > 0 {
		w.add(Record{Time: w.tx.Time(), Kind: Upkeep, Cause: cause, Detail: message.NewDetail(code, count, w.Removed)})
	}
}
