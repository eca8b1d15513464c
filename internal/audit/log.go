package audit

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

// What a cluster has until a leader's flags say otherwise.
const (
	DefaultKeep = 365 * 24 * time.Hour
	DefaultSize = 512 << 20
)

// BeginKind is the kind of command that begins the log. A node that does not know it can no longer follow.
const BeginKind = "audit.configure"

const (
	upkeepPeriod = time.Second
	trimPeriod   = time.Minute
	// expirySlack lets records expire a day's worth at a time, since each cut leaves a record.
	expirySlack = 24 * time.Hour
)

const storedSettings durable.Bucket[settings] = "audit.settings"

type settings struct {
	Keep time.Duration `json:"keep"`
	Size int64         `json:"size"`
	// Cluster is the one that writes the log. It changes with a restore.
	Cluster string `json:"cluster"`
}

// Cluster is what the log needs of a node's part in its cluster.
type Cluster interface {
	ID() string
	Net() peer.Net
	Log() durable.Log
	HasLeader() bool
	// AllKnow fails unless every member, also one that is down, is known to apply a kind of command.
	AllKnow(ctx context.Context, kind string) error
}

// Options are what a Log is made from.
type Options struct {
	// Keep and Size, unless zero, become the cluster's while this node leads.
	Keep    time.Duration
	Size    int64
	Cluster Cluster
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// Log is one node's access to the audit log. Its methods check nobody's rights.
type Log struct {
	options Options
	log     durable.Log
	notes   *notes
	// settings are zero until the log has begun.
	settings atomic.Pointer[settings]

	configure func(context.Context, settings) (struct{}, error)
	trim      func(context.Context, struct{}) (struct{}, error)
	write     func(context.Context, batch) (struct{}, error)

	// flushing is held, by a send, by whoever proposes notes. It guards unsent.
	flushing chan struct{}
	unsent   batch
}

// New registers the audit log with the replicated one, which must not have started.
func New(o Options) *Log {
	l := &Log{options: o, log: o.Cluster.Log(), notes: newNotes(o.Metrics), flushing: make(chan struct{}, 1)}
	l.settings.Store(new(settings))
	l.configure = durable.Command(l.log, BeginKind, l.applyConfigure)
	l.trim = durable.Command(l.log, "audit.trim", applyTrim)
	l.write = durable.Command(l.log, "audit.write", applyBatch)
	l.log.OnLoad(func(state durable.Reader) error {
		stored, _, err := storedSettings.Get(state, "")
		l.settings.Store(&stored)
		return err
	})
	l.registerMetrics()
	return l
}

// Active reports whether the log has begun, as far as this node has applied.
func (l *Log) Active() bool { return l.settings.Load().Size > 0 }

// Prepare has a leader begin the log, or store its settings, if that is due. It comes before each
// command, so that a new cluster's first change is on record. In a cluster with an old member it does nothing.
func (l *Log) Prepare(ctx context.Context) error {
	stored := *l.settings.Load()
	wanted := settings{Keep: l.options.Keep, Size: l.options.Size, Cluster: l.options.Cluster.ID()}
	if wanted.over(stored) == stored || !l.log.Leading() || !l.Active() && l.options.Cluster.AllKnow(ctx, BeginKind) != nil {
		return nil //nolint:nilerr // An old member is no reason to refuse the command.
	}
	switch _, err := l.configure(durable.Freeing(ctx), wanted); {
	case errors.Is(err, durable.ErrNotUpgraded):
		return nil
	case errors.Is(err, durable.ErrInDoubt):
		return durable.ErrNoQuorum // The command that was to follow is in no doubt.
	default:
		return err
	}
}

// over fills in what is not given.
func (s settings) over(stored settings) settings {
	return settings{cmp.Or(s.Keep, stored.Keep, DefaultKeep), cmp.Or(s.Size, stored.Size, DefaultSize), s.Cluster}
}

func (l *Log) applyConfigure(tx durable.Tx, s settings) (none struct{}, _ error) {
	steps := &durable.Steps{Tx: tx}
	old, begun := storedSettings.Load(steps, "")
	s = s.over(old)
	storedSettings.Store(steps, "", s)
	for _, stream := range Streams {
		c, _ := chains.Load(steps, string(stream))
		c.Limit = stream.share(s.Size)
		chains.Store(steps, string(stream), c)
	}
	record := func(cause string, detail message.Detail) {
		steps.Fail(appendAll(tx, Record{Stream: Admin, Time: tx.Time(), Kind: Upkeep, Cause: cause, Detail: detail}))
	}
	days, size := humanize.Ftoa(s.Keep.Hours()/24), s.Size>>20
	if !begun {
		record("begun", message.NewDetail("audit.begun", days, size, s.Cluster))
	} else if s.Cluster != old.Cluster {
		record("restored", message.NewDetail("audit.restored", old.Cluster, s.Cluster))
	}
	if begun && (s.Keep != old.Keep || s.Size != old.Size) {
		record("configured", message.NewDetail("audit.configured", days, size))
	}
	tx.AfterCommit(func() { l.settings.Store(&s) })
	return none, steps.Err
}

func applyTrim(tx durable.Tx, none struct{}) (struct{}, error) {
	s, _, err := storedSettings.Get(tx, "")
	if err != nil {
		return none, err
	}
	for _, stream := range Streams {
		w, err := openWriter(tx, stream)
		if w == nil {
			return none, err
		}
		w.expire(tx.Time().Add(-s.Keep))
		w.fit(maxCut)
		if err := w.save(); err != nil {
			return none, err
		}
	}
	return none, nil
}

// Run writes this node's notes, and keeps the log within its time and size while the node leads.
func (l *Log) Run(ctx context.Context) {
	var writing sync.WaitGroup
	writing.Go(func() { l.writeNotes(ctx) })
	defer writing.Wait()
	var trimmed time.Time
	clock.Every(ctx, upkeepPeriod, func() {
		l.notes.turn(time.Now())
		err := l.Prepare(ctx)
		if err == nil && time.Since(trimmed) >= trimPeriod && l.log.Leading() {
			// A backlog is worked off a command a second, so that it holds up no write.
			if l.trimDue() {
				_, err = l.trim(durable.Freeing(ctx), struct{}{})
			} else {
				trimmed = time.Now()
			}
		}
		if err != nil && ctx.Err() == nil && fault.KindOf(err) != fault.Unavailable {
			l.options.Logger.Error("cannot maintain the audit log", "error", err)
		}
	})
}

func (l *Log) trimDue() bool {
	status, err := l.Status()
	for _, s := range status.Streams {
		if s.Bytes > s.Limit || s.Records > 0 && time.Since(s.Oldest) > status.Keep.Duration+expirySlack {
			return err == nil
		}
	}
	return false
}
