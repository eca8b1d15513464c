package raftstore

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// killedCopy returns what kill -9 would leave of a follower that has applied five
// writes and saved none of them. Its group has stopped.
func killedCopy(t *testing.T) *node {
	g := newGroup(t, 3, nil)
	_, followers := g.roles()
	n, dir := followers[0], t.TempDir()
	n.state.saving.Lock()
	for range 5 {
		n.write("add", []byte(`"a"`))
	}
	require.NoError(t, os.CopyFS(dir, os.DirFS(n.dir)))
	n.state.saving.Unlock()
	for _, n := range g.nodes {
		n.stop()
	}
	n.dir = dir
	return n
}

func TestAKilledNodeHasWhatItAppliedWithoutAQuorum(t *testing.T) {
	n := killedCopy(t)
	loaded := 0
	n.prepare = func(s *Store) {
		s.OnLoad(func(r durable.Reader) (err error) { loaded, _, err = counters.Get(r, "a"); return err })
	}
	n.start()
	require.Equal(t, 5, loaded)
	require.Equal(t, 5, n.count("a"))
	n.stop()
}

func TestWithoutATrueMarkTheWritesComeFromRaft(t *testing.T) {
	for name, spoil := range map[string]func([]byte) []byte{
		"lost":         func([]byte) []byte { return nil },
		"another term": func(mark []byte) []byte { mark[15]++; return mark },
		"past the end": func(mark []byte) []byte { mark[0]++; return mark },
	} {
		t.Run(name, func(t *testing.T) {
			n := killedCopy(t)
			mark, err := os.ReadFile(filepath.Join(n.dir, appliedFile))
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(n.dir, appliedFile), spoil(mark), 0o600))
			n.start()
			require.Zero(t, n.count("a"))
			n.group.nodes[(slices.Index(n.group.nodes, n)+1)%3].start()
			n.sync()
			require.Equal(t, 5, n.count("a"))
			n.stop()
		})
	}
}

func openTestState(t *testing.T) *state {
	s, _, err := openState(filepath.Join(t.TempDir(), stateFile), seal.Keys{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.close()) })
	return s
}

func TestUnsavedWritesAndTheFileReadAsOneMap(t *testing.T) {
	for seed := range uint64(10) {
		rng, s, model := rand.New(rand.NewPCG(seed, 0)), openTestState(t), map[string]string{}
		key := func() string { return strconv.FormatInt(rng.Int64N(81), 3)[rng.IntN(2):] }
		for index := range uint64(300) {
			next, fate := maps.Clone(model), rng.IntN(6)
			err := s.edit(func(r reader) error {
				r.unsaved.at.Index = index + 1
				tx := &commandTx{reader: r, index: index + 1}
				for range rng.IntN(6) {
					if k, v := key(), strings.Repeat("v", rng.IntN(3)); rng.IntN(3) > 0 {
						tx.Put("b", k, []byte(v))
						next[k] = v
					} else {
						tx.Delete("b", k)
						delete(next, k)
					}
				}
				switch fate {
				case 0:
					tx.rollBack()
				case 1:
					return errors.New("the whole batch fails")
				}
				return nil
			})
			if require.Equal(t, fate == 1, err != nil); fate > 1 {
				model = next
			}
			if rng.IntN(10) == 0 {
				require.NoError(t, s.save())
				require.Zero(t, s.visible.Load().bytes)
			}
			prefix := key()
			var want, got []string
			for _, k := range slices.Sorted(maps.Keys(model)) {
				if strings.HasPrefix(k, prefix) {
					want = append(want, k+"="+model[k])
				}
			}
			require.NoError(t, s.view(func(r durable.Reader) error {
				for k, v := range r.Scan("b", prefix) {
					got = append(got, k+"="+string(v))
				}
				_, exists := model[prefix]
				require.Equal(t, exists, r.Get("b", prefix) != nil, "seed %d", seed)
				return nil
			}))
			require.Equal(t, want, got, "seed %d", seed)
		}
	}
}

// Each entry moves one token to a new key, so every true state has exactly one.
func TestReadersSeeWholeStatesWhileTheFileIsSaved(t *testing.T) {
	s := openTestState(t)
	move := func(index uint64) {
		require.NoError(t, s.edit(func(r reader) error {
			r.unsaved.at.Index = index
			tx := &commandTx{reader: r, index: index}
			tx.Delete("b", fmt.Sprint(index-1))
			tx.Put("b", fmt.Sprint(index), nil)
			return nil
		}))
	}
	move(1)
	var others sync.WaitGroup
	done := make(chan struct{})
	for _, work := range []func() error{s.save, func() error {
		return s.view(func(r durable.Reader) error {
			if tokens := maps.Collect(r.Scan("b", "")); len(tokens) != 1 {
				return fmt.Errorf("a reader saw %v", tokens)
			}
			return nil
		})
	}} {
		others.Go(func() {
			for assert.NoError(t, work()) {
				select {
				case <-done:
					return
				default:
				}
			}
		})
	}
	for index := range uint64(20_000) {
		move(index + 2)
	}
	close(done)
	others.Wait()
}

func TestACompleteNodeHasItsDataAfterAPowerCut(t *testing.T) {
	g := newGroup(t, 1, nil)
	g.nodes[0].write("add", []byte(`"a"`))
	n, dir := g.newNode(nil), t.TempDir()
	require.NoError(t, g.nodes[0].SetVote(t.Context(), n.ID(), false))
	n.sync()
	require.NoError(t, n.MarkComplete())
	n.state.saving.Lock()
	require.NoError(t, os.CopyFS(dir, os.DirFS(n.dir)))
	n.state.saving.Unlock()
	require.NoError(t, os.Remove(filepath.Join(dir, appliedFile)))
	g.nodes[0].stop()
	n.stop()
	n.dir = dir
	n.start()
	require.Equal(t, 1, n.count("a"))
	n.stop()
}
