package raftstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

// The state follows from the log, and no promise to Raft rests on it. So a node with a
// damaged state goes on voting and storing entries. It stops applying them, takes the
// state of any peer, and applies from its own log what that lacks.
const (
	methodState = "raft.state"

	repairPause = 500 * time.Millisecond
	// longestRepairPause bounds the doubling, which spares the peers when each copy ends in a failure.
	longestRepairPause = 5 * time.Second
)

const restoreAdvice = "restore a backup into an empty directory with rollcall restore"

var errAlone = errors.New("no other node has the data: " + restoreAdvice)

// stateRequest asks for a state that has reached an index.
type stateRequest struct {
	Least uint64 `json:"least"`
}

type stateOffer struct {
	Offer string `json:"offer"`
	Size  int64  `json:"size"`
}

func (s *Store) serveState(_ context.Context, from peer.ID, request stateRequest) (stateOffer, error) {
	if at := s.state.position(); at.Index < request.Least {
		return stateOffer{}, fault.New(fault.Unavailable, "store.source-behind", at.Index, request.Least)
	}
	state, err := s.Copy()
	if err != nil {
		return stateOffer{}, err
	}
	name := methodState + "." + string(from) // Each node has one at a time.
	s.transport.offer(name, state, func() {})
	return stateOffer{Offer: name, Size: state.pin.Size()}, nil
}

func (s *Store) keepRepaired() {
	for s.needsRepair.Wait(s.ctx) {
		complaint := ""
		for pause := repairPause; ; pause = min(2*pause, longestRepairPause) {
			err := s.repair()
			if err != nil && pause == repairPause {
				if err := s.rebuildChecksums(); err == nil {
					break
				}
			}
			if err == nil || !clock.Sleep(s.ctx, pause) {
				break
			}
			if err.Error() != complaint {
				complaint = err.Error()
				s.logger.Error("cannot repair "+stateFile+" yet", "reason", complaint)
			}
		}
	}
}

func (s *Store) repair() error {
	s.receiving.Lock()
	defer s.receiving.Unlock()
	if s.Damage() == nil {
		return nil // A snapshot has come.
	}
	if s.machine.leastIndex() == 0 {
		return s.machine.rebuild()
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Nodes())), func(id peer.ID) bool { return id == s.ID() })
	if len(others) == 0 {
		return errAlone
	}
	var errs []error
	tooOld := 0
	for _, id := range others {
		err := s.fetchState(id)
		if err == nil {
			return nil
		}
		if fault.KindOf(err) == fault.Unsupported && s.Nodes()[id] {
			tooOld++
		}
		errs = append(errs, fmt.Errorf("node %s: %w", id, err))
	}
	// The first release sends its state only to a node that lacks entries.
	if s.mayStartOver && tooOld > len(s.Voters())/2 {
		s.startsOver.Store(true)
		s.fail(ErrDamaged.With("damage.peers-too-old", s.Damage()))
	}
	return fmt.Errorf("%w; if no node has sound data, %s", errors.Join(errs...), restoreAdvice)
}

// rebuildChecksums makes the state anew from its own file, as a start would, if the damage has cost no record.
func (s *Store) rebuildChecksums() error {
	s.receiving.Lock()
	defer s.receiving.Unlock()
	pin, err := s.state.pin()
	if err != nil {
		return err
	}
	defer pin.Close()
	if err := newAudit().read(pin.Image); err != nil {
		return err
	}
	if err := s.disk.roomFor(uint64(pin.Size()), "disk.a-copy"); err != nil {
		return err
	}
	return s.machine.receiveFrom(message.New("damage.from-records"), pin.WriteTo)
}

func (s *Store) fetchState(from peer.ID) error {
	ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
	defer cancel()
	if _, err := s.askNumber(ctx, from, methodTerm, nil); err != nil { // The next call may rightly take long.
		return err
	}
	ctx, cancel = context.WithTimeout(s.ctx, installTimeout)
	defer cancel()
	offer, err := s.states.Call(ctx, from, stateRequest{Least: max(s.machine.leastIndex(), 1)})
	if err != nil {
		return err
	}
	if err := s.makeRoom(offer.Size); err != nil {
		return err
	}
	return s.machine.receiveFrom(message.New("damage.from-node", from), func(file io.Writer) (int64, error) {
		return io.CopyN(file, s.transport.fetch(s.ctx, from, offer.Offer), offer.Size)
	})
}

// leastIndex is how far a state must be for the log to take it to where this node was.
func (m *machine) leastIndex() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	target := m.target()
	if !m.store.log.holds(target) {
		return target.Index
	}
	return m.store.log.bounds.Load().first - 1
}

// target is the last entry that this node is known to have applied, or was to apply. It needs mu.
func (m *machine) target() Position {
	snapshot, _ := m.store.log.snapshot() // Open has read it.
	return later(later(m.store.state.position(), m.skipped), Position{Index: snapshot.Index, Term: snapshot.Term})
}

func later(a, b Position) Position {
	if b.Index > a.Index {
		return b
	}
	return a
}

// rebuild makes the state anew from a log that has never been trimmed.
func (m *machine) rebuild() error {
	return m.receiveFrom(message.New("damage.from-log"), func(io.Writer) (int64, error) { return 0, nil })
}

// receiveFrom is receive for the file that write produces.
func (m *machine) receiveFrom(source message.Message, write func(io.Writer) (int64, error)) error {
	file, err := m.store.newTransfer()
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := write(file); err != nil {
		return err
	}
	return m.receive(file, source)
}

// receive takes a state file, unless the node's own is sound and further.
func (m *machine) receive(file *transfer, source message.Message) error {
	if err := errors.Join(file.Sync(), file.File.Close()); err != nil {
		return err
	}
	next, _, err := openState(file.Name(), m.store.keys)
	if err != nil {
		return fmt.Errorf("the data from %s cannot be used: %w", source, err)
	}
	defer next.close()
	if err := m.store.sealState(next); err != nil {
		return fmt.Errorf("seal the data from %s: %w", source, err)
	}
	next.beforeSave = m.store.state.beforeSave
	m.mu.Lock()
	defer m.mu.Unlock()
	s, damage := m.store, m.store.damage.Load()
	if damage == nil && next.position().Index <= s.state.position().Index {
		return nil
	}
	if err := m.replay(next, m.target()); err != nil {
		return err
	}
	if err := errors.Join(next.save(), next.close(), s.ctx.Err()); err != nil {
		return err
	}
	err = s.state.replace(next, func() {
		if damage != nil {
			_ = s.setAside(stateFile) // It is overwritten otherwise.
		}
	})
	if err != nil {
		return s.checked(err)
	}
	s.proposals.abandon()
	err = m.load()
	at := next.visible.Load().at
	m.announce(at)
	if err != nil {
		return err
	}
	cleared := s.damage.CompareAndSwap(damage, nil)
	if !cleared {
		return nil
	}
	s.changed.Send()
	if damage == nil || damage == &errGivenUp {
		s.logger.Info("installed a snapshot from "+source.Text, "index", at.Index)
	} else {
		s.report(true, message.New("damage.state-rebuilt", *damage, source, at.Index))
	}
	return nil
}

// replay takes a state to a position, if it is not there yet, and tells nobody.
func (m *machine) replay(state *state, to Position) error {
	from, log := state.position().Index, m.store.log
	if from < to.Index && !log.holds(to) {
		return fmt.Errorf("the log does not lead from entry %d to entry %d of term %d", from, to.Index, to.Term)
	}
	for index := from + 1; index <= to.Index; index++ {
		entry := new(raft.Log)
		if err := log.GetLog(index, entry); err != nil {
			return err
		}
		if _, err := m.apply(state, []*raft.Log{entry}); err != nil {
			return err
		}
		if state.visible.Load().bytes > maxUnsaved {
			if err := state.save(); err != nil {
				return err
			}
		}
	}
	return nil
}

// restoreState brings the state to where the node was when it stopped, and runs the
// OnLoad functions. A damaged one that the log cannot replace waits for a peer.
func (m *machine) restoreState() error {
	s := m.store
	mark, err := m.openMark()
	if err != nil {
		return err
	}
	if s.Damage() == nil {
		if err := s.checked(m.replay(s.state, mark)); err != nil { // Raft brings the entries again, and a fault that lasts shows then.
			s.logger.Warn("cannot apply the end of the log yet", "error", err)
		}
		m.announce(s.state.visible.Load().at)
		return s.unlessDamaged(m.load())
	}
	m.skipped = mark
	if m.leastIndex() == 0 {
		return m.rebuild()
	}
	return nil
}
