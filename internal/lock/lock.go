// Package lock keeps named locks that expire. They are in the durable log, so
// all nodes agree on each, and it outlives its holder's connection and a restart.
package lock

import (
	"context"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// MaxHeld is the bound on locks that are held at once, for New.
const MaxHeld = 100_000

const maxKeyLength = 1024

// ErrNotHolder means that another user holds the lock.
var ErrNotHolder = fault.Define(fault.Forbidden, "not-holder")

const (
	records durable.Bucket[record] = "lock.record"
	// expiries has the name of each record, in the order of their ends.
	expiries durable.Bucket[string] = "lock.expiry"
	// counts has the number of records, under the key "records".
	counts durable.Bucket[int] = "lock.count"
)

// A record stays past its end, until it is released or replaced or its room is needed.
type record struct {
	Name  string    `json:"name"`
	User  string    `json:"user,omitempty"`
	Until time.Time `json:"until"`
}

func (r record) expiry() string { return fmt.Sprintf("%016x%s", r.Until.UnixNano(), r.Name) }

type command struct {
	Name    string        `json:"name"`
	User    string        `json:"user,omitempty"`
	Lasting time.Duration `json:"lasting,omitempty"`
	// Limit travels with the command, so that every node applies the same one.
	Limit int `json:"limit,omitempty"`
}

// Table is one node's way to the locks.
type Table struct {
	log              durable.Log
	limit            int
	acquire, release func(context.Context, command) (bool, error)
	attempts         *prometheus.CounterVec
}

// New registers the commands on a log that has not started yet.
func New(log durable.Log, limit int, metrics prometheus.Registerer) *Table {
	return &Table{
		log: log, limit: limit,
		acquire:  durable.Command(log, "lock.acquire", applyAcquire),
		release:  durable.Command(log, "lock.release", applyRelease),
		attempts: metric.CounterVec(metrics, "rollcall_lock_attempts_total", "Attempts to take a lock through this node.", "acquired"),
	}
}

// CheckKey refuses what cannot be the name of a lock.
func CheckKey(name string) error {
	if name == "" || len(name) > maxKeyLength || !utf8.ValidString(name) {
		return fault.New(fault.Invalid, "lock.bad-key", maxKeyLength)
	}
	return nil
}

// Acquire takes a lock for a time, and reports false if it is held, by whomever.
// user is "" where nobody logs in.
func (t *Table) Acquire(ctx context.Context, name, user string, lasting time.Duration) (acquired bool, _ error) {
	defer func() { t.attempts.WithLabelValues(strconv.FormatBool(acquired)).Inc() }()
	// Those who wait for a lock ask again and again. A read spares the log their tries.
	if t.held(name) && t.log.Sync(ctx) && t.held(name) {
		return false, nil
	}
	return t.acquire(ctx, command{Name: name, User: user, Lasting: lasting, Limit: t.limit})
}

func (t *Table) held(name string) bool {
	r, err := records.Read(t.log, name)
	return err == nil && time.Now().Before(r.Until)
}

// Release frees a lock, and reports whether it had been taken. The protocol has
// no holder, so only a lock that a user took is kept from other users.
func (t *Table) Release(ctx context.Context, name, user string) (bool, error) {
	return t.release(ctx, command{Name: name, User: user})
}

func applyAcquire(tx durable.Tx, c command) (bool, error) {
	old, found, err := records.Get(tx, c.Name)
	if err != nil || found && tx.Time().Before(old.Until) {
		return false, err
	}
	if found {
		expiries.Delete(tx, old.expiry())
	} else if err := makeRoom(tx, c.Limit); err != nil {
		return false, err
	}
	taken := record{Name: c.Name, User: c.User, Until: tx.Time().Add(c.Lasting)}
	if err := expiries.Put(tx, taken.expiry(), c.Name); err != nil {
		return false, err
	}
	return true, records.Put(tx, c.Name, taken)
}

// makeRoom counts one more record or, at the limit, drops the one that ended first.
func makeRoom(tx durable.Tx, limit int) error {
	count, _, err := counts.Get(tx, "records")
	if err != nil {
		return err
	}
	if count < limit {
		return counts.Put(tx, "records", count+1)
	}
	var first string
	for first = range tx.Scan(string(expiries), "") {
		break
	}
	name, _, err := expiries.Get(tx, first)
	if err != nil {
		return err
	}
	oldest, _, err := records.Get(tx, name)
	if err != nil {
		return err
	}
	if tx.Time().Before(oldest.Until) {
		return fault.New(fault.TooLarge, "lock.too-many", limit)
	}
	remove(tx, oldest)
	return nil
}

func applyRelease(tx durable.Tx, c command) (bool, error) {
	r, found, err := records.Get(tx, c.Name)
	if err != nil || !found {
		return false, err
	}
	if r.User != "" && c.User != "" && r.User != c.User && tx.Time().Before(r.Until) {
		return false, ErrNotHolder
	}
	count, _, err := counts.Get(tx, "records")
	if err != nil {
		return false, err
	}
	remove(tx, r)
	return true, counts.Put(tx, "records", count-1)
}

func remove(tx durable.Tx, r record) {
	records.Delete(tx, r.Name)
	expiries.Delete(tx, r.expiry())
}
