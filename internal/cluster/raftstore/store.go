// Package raftstore is the replicated log: hashicorp/raft on bbolt, with the state
// machine on disk. A lone node is a group of one, on the same code path.
//
// Raft knows nodes by ID alone. Where they are is the business of the peer.Net
// that the store is given.
package raftstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

// retryPause separates two attempts that no event announces.
const retryPause = 25 * time.Millisecond

// Store implements durable.Log.
type Store struct {
	*dataDir
	logger *slog.Logger

	// changed is sent when the leader, the members or the applied index change.
	changed    wake.Broadcast
	founded    wake.Signal // Spares a new cluster the wait for watchLeader.
	machine    *machine
	proposals  *proposals
	appends    appends
	reads      readRounds
	limit      logLimit
	wipePeriod time.Duration
	writes     writeMetrics
	auditor    Auditor                   // May be nil.
	timeline   Timeline                  // May be nil.
	stood      atomic.Pointer[time.Time] // When watchLeader last began an election.
	// stalled is the failure of a write that is being tried again, if any.
	stalled atomic.Pointer[error]

	scrubs scrubs
	// receiving lets one state at a time come from a peer.
	receiving sync.Mutex
	failed    chan struct{}
	failing   sync.Once
	// mayStartOver says that there is a cluster to join anew, and startsOver that Close is to prepare for that.
	mayStartOver bool
	startsOver   atomic.Bool

	// These are set by Start.
	net       peer.Net
	raft      *raft.Raft
	transport *transport
	polls     peer.Method[struct{}, ballot]
	states    peer.Method[stateRequest, stateOffer]

	ctx     context.Context // Ends when the store closes.
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

var _ durable.Log = (*Store)(nil)

// Open locks dir, creating it if need be, and checks and opens what it holds.
// It fails with ErrLogLost for damage that only a new node could get over, and with
// seal.ErrKey for want of the right key. If there is a key, the files are then sealed with it.
func Open(dir string, keys seal.Keys, logger *slog.Logger) (*Store, error) {
	return open(dir, keys, logger, refuseLostLog)
}

// OpenOrStartOver is Open for a node that has a cluster to join. If its log is
// lost, it sets its files aside and is an empty node with a new ID.
func OpenOrStartOver(dir string, keys seal.Keys, logger *slog.Logger) (*Store, error) {
	s, err := open(dir, keys, logger, startOver)
	if err == nil {
		s.mayStartOver = true
	}
	return s, err
}

func open(dir string, keys seal.Keys, logger *slog.Logger, lost lostLogPolicy) (*Store, error) {
	data, err := openDataDir(dir, keys, lost)
	if err != nil {
		return nil, err
	}
	s := &Store{dataDir: data, logger: logger, limit: defaultLogLimit, wipePeriod: defaultWipePeriod, writes: newWriteMetrics()}
	s.proposals = newProposals(s.writes.failures.Inc)
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.appends.wake = wake.NewSignal()
	s.reads.wake = wake.NewSignal()
	s.founded = wake.NewSignal()
	s.stood.Store(new(time.Time))
	s.machine = &machine{store: s, handlers: map[string]durable.Apply{}}
	s.failed = make(chan struct{})
	s.scrubs.passed.Store(new(time.Now()))
	s.log.onDamage = func(err error) { s.fail(damaged(logFile, err)) }
	if cause := s.StartedOver(); cause != "" {
		s.report(false, message.New("damage.rejoining", cause))
	}
	return s, nil
}

// Start runs the OnLoad functions and starts Raft. No call may reach the
// methods that it registers with net before it has returned.
func (s *Store) Start(net peer.Net) error {
	s.reportIncidents()
	if err := s.machine.restoreState(); err != nil {
		return err
	}
	s.net = net
	s.transport = newTransport(s)
	net.Handle(methodSubmit, s.serveSubmit)
	net.Handle(methodSubmitEntry, s.serveSubmitEntry)
	net.Handle(methodReadIndex, s.serveReadIndex)
	net.Handle(methodTerm, s.serveTerm)
	s.polls = peer.NewMethod(net, methodPoll, func(context.Context, peer.ID, struct{}) (ballot, error) { return s.ballot(), nil })
	s.states = peer.NewMethod(net, methodState, s.serveState)

	node, err := raft.NewRaft(s.raftConfig(), s.machine, retryingLog{s.log, s}, retryingLog{s.log, s}, &snapshots{store: s}, s.transport)
	if err != nil {
		return fmt.Errorf("start raft: %w", err)
	}
	s.raft = node
	close(s.transport.started)
	if damage := s.Damage(); damage != nil && len(s.servers()) == 1 {
		return fmt.Errorf("data directory %s: %w, and %w", s.path, damage, errAlone)
	}
	node.RegisterObserver(raft.NewObserver(nil, false, func(*raft.Observation) bool {
		s.changed.Send()
		return false
	}))
	s.workers.Go(s.runAppends)
	s.workers.Go(s.openTerms)
	s.workers.Go(s.runReadRounds)
	s.workers.Go(s.keepStateSaved)
	s.workers.Go(s.keepLogShort)
	s.workers.Go(s.keepBallast)
	s.workers.Go(s.keepSpace)
	s.workers.Go(s.keepWiped)
	s.workers.Go(s.keepScrubbing)
	s.workers.Go(s.keepRepaired)
	s.workers.Go(s.watchLeader)
	return nil
}

func (s *Store) raftConfig() *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(s.ID())
	config.Logger = raftLogger{Logger: hclog.NewNullLogger(), out: s.logger.With("part", "raft")}
	config.HeartbeatTimeout = raftTimeout // See watchLeader.
	config.ElectionTimeout = raftTimeout
	config.LeaderLeaseTimeout = raftTimeout
	config.CommitTimeout = 200 * time.Millisecond // The transport announces commits sooner.
	config.MaxAppendEntries = 256
	config.BatchApplyCh = true
	config.ShutdownOnRemove = false
	config.NoSnapshotRestoreOnStart = true
	config.SnapshotThreshold = math.MaxUint64 // keepLogShort decides.
	config.NoLegacyTelemetry = true
	return config
}

// openTerms commits an empty command whenever this node is elected. Raft's own
// first entry never reaches the state machine, and both reads and retried
// writes need to see a term begin.
func (s *Store) openTerms() {
	for s.ctx.Err() == nil {
		changed := s.changed.Next()
		if term := s.raft.CurrentTerm(); s.Leading() && s.state.position().Term < term && s.Damage() == nil {
			if err := s.append(s.ctx, raft.Log{Data: command{term: term}.encode()}); err != nil {
				s.pause(s.ctx, nil)
			}
			continue
		}
		select {
		case <-changed:
		case <-s.ctx.Done():
		}
	}
}

// pause waits for changed, but no longer than retryPause. It reports whether
// ctx is still alive.
func (s *Store) pause(ctx context.Context, changed <-chan struct{}) bool {
	select {
	case <-changed:
	case <-time.After(retryPause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil && s.ctx.Err() == nil
}

// await waits for a future of Raft, which has no way to give up by itself.
func (s *Store) await(ctx context.Context, start func() raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- start().Error() }()
	return s.receive(ctx, done)
}

func (s *Store) receive(ctx context.Context, done <-chan error) error {
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-s.ctx.Done():
		return raft.ErrRaftShutdown
	}
}

// Handle implements durable.Log.
func (s *Store) Handle(kind string, apply durable.Apply) { s.machine.handlers[kind] = apply }

// OnLoad implements durable.Log.
func (s *Store) OnLoad(load func(durable.Reader) error) {
	s.machine.loaders = append(s.machine.loaders, load)
}

// View implements durable.Log.
func (s *Store) View(read func(durable.Reader) error) error { return s.checked(s.state.view(read)) }

// Leading implements durable.Log.
func (s *Store) Leading() bool { return s.raft.State() == raft.Leader }

// Close stops Raft and unlocks the directory.
func (s *Store) Close() error {
	s.cancel()
	var err error
	if s.raft != nil {
		err = s.raft.Shutdown().Error()
	}
	s.workers.Wait()
	if s.machine.mark.File != nil {
		_ = s.machine.mark.Close() // Nothing is buffered, and Close may be called twice.
	}
	startsOver := s.startsOver.Swap(false)
	if startsOver {
		err = errors.Join(err, s.closeLog(), startOver(s.dataDir, s.Damage()))
	} else if err := s.state.save(); err != nil {
		s.logger.Warn("cannot save the state; the next start takes the last writes from the log", "error", err)
	}
	return errors.Join(err, s.close())
}

// routineErrors are what Raft says while a node is down, during an election, or
// before it sends a snapshot. The cluster reports a lost link, once.
var routineErrors = []string{
	"failed to heartbeat to", "failed to appendEntries to", "failed to make requestVote RPC",
	"peer has newer term, stopping replication", "failed to get log",
}

// raftLogger passes Raft's errors on, and the rest of its talk as debug lines.
type raftLogger struct {
	hclog.Logger
	out *slog.Logger
}

func (l raftLogger) Info(message string, args ...any) { l.out.Debug(message, args...) }
func (l raftLogger) Warn(message string, args ...any) { l.out.Debug(message, args...) }

func (l raftLogger) Error(message string, args ...any) {
	if slices.Contains(routineErrors, message) {
		l.out.Debug(message, args...)
		return
	}
	l.out.Warn(message, args...)
}
