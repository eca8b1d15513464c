package raftstore

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/seal/sealtest"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of TestLogSchedules")
	seeds     = flag.Uint64("seeds", 4, "how many seeds TestLogSchedules runs")
)

// A schedule brings tails and snapshots into many positions to each other, which a log of a
// few entries makes quick. Kills, full disks and damaged files are in test/cluster.
type schedule struct {
	*group
	random *rand.Rand
	// outcomes has the answer to each write, by its key.
	outcomes map[string]error
}

func TestLogSchedules(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run("seed="+strconv.FormatUint(seed, 10), func(t *testing.T) {
			s := schedule{group: newGroup(t, 3, func(s *Store) { shortLog(s); handlePurge(s) }), random: rand.New(rand.NewPCG(seed, 0)), outcomes: map[string]error{}}
			faults := []func(){s.strandTheLeader, s.strandTheLeader, s.leaveOneBehind, s.restartAll, s.wipe}
			if seed%2 == 0 {
				for _, n := range s.nodes {
					n.restartWith(sealtest.Keys(t, "a", ""))
				}
			}
			for range 5 {
				faults[s.random.IntN(len(faults))]()
				s.write(s.nodes, s.random.IntN(3))
			}
			s.requireAgreement()
			for _, n := range s.nodes {
				s.requireOutcomes(n)
			}
			for _, n := range s.nodes {
				s.connect(n, false)
				s.others(n)[0].write("blob", nil)
				s.connect(n, true)
				s.requireAgreement()
			}
		})
	}
}

func (s schedule) others(n *node) []*node {
	return slices.DeleteFunc(slices.Clone(s.nodes), func(other *node) bool { return other == n })
}

// write sends writes through the nodes all at once.
func (s schedule) write(through []*node, count int) { s.writeWithin(time.Minute, through, count) }

func (s schedule) writeWithin(patience time.Duration, through []*node, count int) {
	ctx, cancel := context.WithTimeout(s.tb.Context(), patience)
	defer cancel()
	first, answers := len(s.outcomes), make([]error, count)
	var calls sync.WaitGroup
	for i := range answers {
		calls.Go(func() { _, answers[i] = through[i%len(through)].add(ctx, strconv.Itoa(first+i)) })
	}
	calls.Wait()
	for i, err := range answers {
		s.outcomes[strconv.Itoa(first+i)] = err
	}
}

// goOnWithout has the others write, and perhaps drop their logs, before a node is let back.
func (s schedule) goOnWithout(n *node) {
	rest := s.others(n)
	rest[0].write("blob", nil)
	s.write(rest, s.random.IntN(30))
	for _, other := range rest {
		if s.random.IntN(4) > 0 {
			other.sync()
			other.compact()
		}
	}
	s.write(rest, s.random.IntN(3))
	if s.random.IntN(2) == 0 {
		n.stop()
		n.start()
	}
	s.connect(n, true)
}

func (s schedule) strandTheLeader() {
	s.requireAgreement()
	old, _ := s.roles()
	if s.random.IntN(2) == 0 {
		old.compact()
	}
	s.connect(old, false)
	s.writeWithin(200*time.Millisecond, []*node{old}, 1+s.random.IntN(40))
	s.goOnWithout(old)
}

func (s schedule) leaveOneBehind() {
	n := s.nodes[s.random.IntN(len(s.nodes))]
	s.connect(n, false)
	s.goOnWithout(n)
}

// wipe leaves the log of one node empty, and has the others' follow during the next fault.
func (s schedule) wipe() {
	n := s.nodes[s.random.IntN(len(s.nodes))]
	n.write("purge", nil)
	index, err := durable.LastWipe(n)
	require.NoError(s.tb, err)
	s.eventually("wiped", func() bool { return n.Wiped(index) })
}

func (s schedule) restartAll() {
	for _, n := range s.nodes {
		n.stop()
	}
	for _, n := range s.nodes {
		n.start()
	}
}

// requireOutcomes holds each answer to its word.
func (s schedule) requireOutcomes(n *node) {
	for key, err := range s.outcomes {
		switch count, what := n.count(key), fmt.Sprintf("write %s, answered with %v", key, err); {
		case err == nil:
			require.Equal(s.tb, 1, count, what)
		case errors.Is(err, durable.ErrInDoubt):
			require.LessOrEqual(s.tb, count, 1, what)
		default:
			require.Zero(s.tb, count, what)
		}
	}
}
