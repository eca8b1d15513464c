package raftstore

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

const preciousKey = "precious-key"

var precious = strings.Repeat("precious-value", 200)

// A harm changes a file in place, as a disk would under a running node.
type harm func(t *testing.T, path string)

// overwrite changes each place that has text, since free pages may hold old copies.
func overwrite(text string, change func(file *os.File, at int64) error) harm {
	return func(t *testing.T, path string) {
		raw, err := os.ReadFile(path)
		require.NoError(t, err)
		require.True(t, bytes.Contains(raw, []byte(text)))
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		require.NoError(t, err)
		defer file.Close()
		for at := range raw {
			if bytes.HasPrefix(raw[at:], []byte(text)) {
				require.NoError(t, change(file, int64(at)))
			}
		}
	}
}

func flipBit(text string) harm {
	return overwrite(text, func(file *os.File, at int64) error {
		_, err := file.WriteAt([]byte{text[3] ^ 1}, at+3)
		return err
	})
}

func zeroPage(text string) harm {
	return overwrite(text, func(file *os.File, at int64) error {
		size := int64(os.Getpagesize())
		_, err := file.WriteAt(make([]byte, size), at/size*size)
		return err
	})
}

func cutTo(pages int) harm {
	return func(t *testing.T, path string) { require.NoError(t, os.Truncate(path, int64(pages*os.Getpagesize()))) }
}

var stateHarms = map[string]harm{
	"value": flipBit(precious), "key": flipBit(preciousKey), "bucket": flipBit("/treasures"),
	"zeroed page": zeroPage(preciousKey), "cut": cutTo(3), "emptied": cutTo(0),
}

// treasureGroup has stored the precious value, and trimmed its logs if they are short.
func treasureGroup(t *testing.T, size int, trim bool) *group {
	g := newGroup(t, size, func(s *Store) {
		if trim {
			shortLog(s)
		}
		s.Handle("keep", func(tx durable.Tx, value []byte) ([]byte, error) {
			tx.Put("treasures", preciousKey, value)
			return nil, nil
		})
		s.Handle("weigh", func(tx durable.Tx, _ []byte) ([]byte, error) {
			return nil, counters.Put(tx, "weight", len(tx.Get("treasures", preciousKey)))
		})
	})
	g.nodes[0].write("keep", []byte(precious))
	for _, n := range g.nodes {
		g.eventually("trimmed", func() bool {
			n.write("add", []byte(`"a"`))
			return !trim || n.log.bounds.Load().first > 1
		})
	}
	g.requireAgreement()
	for _, n := range g.nodes {
		require.NoError(t, n.state.save())
	}
	return g
}

// treasure fails the test if the node gives a wrong answer, and returns the error of none.
func (n *node) treasure() error {
	var got, scanned string
	err := n.View(func(r durable.Reader) error { got = string(r.Get("treasures", preciousKey)); return nil })
	scanErr := n.View(func(r durable.Reader) error {
		for _, value := range r.Scan("treasures", "") {
			scanned += string(value)
		}
		return nil
	})
	require.True(n.group.tb, (err != nil || got == precious) && (scanErr != nil || scanned == precious), "a wrong answer")
	return err
}

func (g *group) requireSound() {
	for _, n := range g.nodes {
		g.eventually("repaired", func() bool { return n.Damage() == nil })
		n.write("add", []byte(`"a"`))
	}
	g.requireAgreement()
	for _, n := range g.nodes {
		require.NoError(g.tb, n.treasure())
		require.NoError(g.tb, n.Verify(g.tb.Context()))
	}
}

func (n *node) path(file string) string { return filepath.Join(n.dir, file) }

func TestAStateFoundDamagedAtTheStartIsRepairedFromAPeer(t *testing.T) {
	for name, harm := range stateHarms {
		t.Run(name, func(t *testing.T) {
			g := treasureGroup(t, 3, true)
			n, id := g.nodes[0], g.nodes[0].ID()
			n.stop()
			harm(t, n.path(stateFile))
			g.nodes[1].stop() // So the damaged node's vote is needed.
			n.start()
			_ = n.treasure()
			g.nodes[2].write("weigh", nil)
			g.nodes[1].start()
			g.requireSound()
			require.Equal(t, id, n.ID())
			require.True(t, n.LastIncident().Repaired)
			if name != "emptied" {
				require.FileExists(t, n.aside(stateFile))
			}
		})
	}
}

func TestDamageUnderARunningNodeIsNeverServedCopiedOrApplied(t *testing.T) {
	meetings := map[string]func(*node) error{
		"read":   (*node).treasure,
		"verify": func(n *node) error { return n.Verify(n.group.tb.Context()) },
		"copy":   func(n *node) error { _, err := n.Copy(); return err },
	}
	for name, harm := range stateHarms {
		t.Run(name, func(t *testing.T) {
			g := treasureGroup(t, 3, true)
			for how, meet := range meetings {
				n, _ := g.roles()
				require.NoError(t, n.state.save())
				harm(t, n.path(stateFile))
				if err := meet(n); n.LastIncident() == nil || err != nil { // A save may have met it first.
					require.ErrorIs(t, err, ErrDamaged, how)
				}
				g.requireSound()
			}
			_, followers := g.roles()
			require.NoError(t, followers[0].state.save())
			harm(t, followers[0].path(stateFile))
			followers[1].write("weigh", nil)
			g.requireSound()
			require.Equal(t, len(precious), followers[0].count("weight"))
		})
	}
}

// Such a file is well formed, and its records add up: it has none.
func TestAFileThatHasLostItsBucketsIsNotTakenForAnEmptyOne(t *testing.T) {
	loseBuckets := func(t *testing.T, db *boltfile.DB, path string) {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		require.NoError(t, err)
		defer file.Close()
		require.NoError(t, db.View(func(tx *bbolt.Tx) error {
			const countOffset = 10
			_, err := file.WriteAt([]byte{0, 0}, int64(tx.Cursor().Bucket().Root())*int64(os.Getpagesize())+countOffset)
			return err
		}))
	}
	for name, meet := range map[string]func(*node) error{
		"read":   (*node).treasure,
		"verify": func(n *node) error { return n.Verify(n.group.tb.Context()) },
		"copy":   func(n *node) error { _, err := n.Copy(); return err },
	} {
		t.Run(name, func(t *testing.T) {
			g := treasureGroup(t, 1, false)
			n := g.nodes[0]
			loseBuckets(t, n.state.file(), n.path(stateFile))
			require.ErrorIs(t, meet(n), ErrDamaged)
			g.requireSound()
		})
	}
	t.Run("log", func(t *testing.T) {
		n := treasureGroup(t, 1, false).nodes[0]
		loseBuckets(t, n.log.db, n.path(logFile))
		require.ErrorContains(t, n.Verify(t.Context()), "raft.db is damaged")
	})
}

func TestADamagedNodeDoesNotLeadAndKeepsUpWithTheLog(t *testing.T) {
	g := treasureGroup(t, 3, true)
	leader, followers := g.roles()
	n := followers[0]
	noRepair := func(method string) error {
		if method == methodState {
			return peer.ErrUnreachable
		}
		return nil
	}
	n.tap.Store(&noRepair)
	flipBit(precious)(t, n.path(stateFile))
	require.ErrorIs(t, n.treasure(), ErrDamaged)
	require.False(t, n.Sync(t.Context()))
	require.Contains(t, n.Status().Refusal, "state.db is damaged")
	_ = leader.HandOver(t.Context(), n.ID()) // It must come to nothing.
	leader.stop()
	for range 300 { // More than Raft would queue for a machine that waits.
		followers[1].write("add", []byte(`"b"`))
		require.False(t, n.Leading())
	}
	n.tap.Store(nil)
	leader.start()
	g.requireSound()
}

func TestACopyStopsAtDamageThatCameAfterItWasTaken(t *testing.T) {
	n := treasureGroup(t, 1, true).nodes[0]
	state, err := n.Copy()
	require.NoError(t, err)
	defer state.Close()
	flipBit(precious)(t, n.path(stateFile))
	require.ErrorIs(t, state.writeTo(io.Discard), ErrDamaged)
	require.ErrorIs(t, state.Each(func(r Record) error {
		require.NotEqual(t, "treasures", r.Bucket)
		return nil
	}), ErrDamaged)
}

func TestALoneNodeRebuildsItsStateFromAWholeLog(t *testing.T) {
	g := treasureGroup(t, 1, false)
	n := g.nodes[0]
	flipBit(precious)(t, n.path(stateFile))
	require.ErrorIs(t, n.treasure(), ErrDamaged)
	g.requireSound()
	n.stop()
	cutTo(3)(t, n.path(stateFile))
	n.start()
	require.NoError(t, n.treasure(), "before any election")
}

func TestALoneNodeWithoutItsStateNamesTheWayBack(t *testing.T) {
	n := treasureGroup(t, 1, true).nodes[0]
	n.stop()
	flipBit(precious)(t, n.path(stateFile))
	for range 2 {
		s, err := Open(n.dir, n.keys, quiet)
		require.NoError(t, err)
		err = s.Start(n.group.network.Join(s.ID()))
		require.ErrorContains(t, err, `state.db is damaged: a record of "treasures"`)
		require.ErrorContains(t, err, "rollcall restore")
		require.NoError(t, s.Close())
	}
	_, err := Recover(n.dir, n.keys)
	require.ErrorIs(t, err, ErrDamaged)
}

func TestDamageToAChecksumAloneCostsNothing(t *testing.T) {
	g := treasureGroup(t, 1, true)
	n := g.nodes[0]
	harm := flipBit(string(encodeNumber(hash("treasures", preciousKey, []byte(precious)))))
	n.stop()
	harm(t, n.path(stateFile))
	n.start()
	require.True(t, n.LastIncident().Repaired)
	g.requireSound()

	require.NoError(t, n.state.save())
	harm(t, n.path(stateFile))
	require.ErrorIs(t, n.treasure(), ErrDamaged)
	g.requireSound()
}

func TestADamagedEntryThatWasAppliedIsDropped(t *testing.T) {
	for name, size := range map[string]int{"lone": 1, "cluster": 3} {
		t.Run(name, func(t *testing.T) {
			g := treasureGroup(t, size, false)
			n, _ := g.roles()
			id, voters := n.ID(), n.Voters()
			flipBit(precious)(t, n.path(logFile))
			require.ErrorContains(t, n.Verify(t.Context()), "raft.db is damaged: entry")
			<-n.Failed()
			n.stop()
			n.start()
			require.Equal(t, id, n.ID())
			require.Equal(t, voters, n.Voters())
			require.FileExists(t, n.aside(logFile))
			g.requireSound()
		})
	}
}

func TestALeaderSendsNoDamagedEntry(t *testing.T) {
	g := treasureGroup(t, 3, false)
	leader, followers := g.roles()
	late := followers[0]
	late.stop()
	leader.write("blob", []byte("a later entry"))
	for _, n := range []*node{leader, followers[1]} { // So that no message with the entry waits to be sent.
		n.stop()
	}
	leader.start()
	followers[1].start()
	leader, _ = g.roles()
	flipBit("a later entry")(t, leader.path(logFile))
	late.start()
	select {
	case <-leader.Failed():
	case <-t.Context().Done():
	}
	leader.stop()
	leader.start()
	g.requireSound()
}

func TestANodeThatLostItsPromisesTakesANewID(t *testing.T) {
	for name, harm := range map[string]harm{
		"votes": flipBit(`"CurrentTerm"`), "zeroed page": zeroPage(precious[:28]), "cut": cutTo(3), "emptied": cutTo(0),
		"meta page": overwrite("\xed\xda\x0c\xed", func(file *os.File, at int64) (err error) {
			if at < 100 {
				_, err = file.WriteAt([]byte{0xff}, at+20)
			}
			return err
		}),
	} {
		t.Run(name, func(t *testing.T) {
			g := treasureGroup(t, 3, false)
			n, old := g.nodes[0], g.nodes[0].ID()
			n.stop()
			harm(t, n.path(logFile))
			_, err := Open(n.dir, n.keys, quiet)
			require.ErrorIs(t, err, ErrLogLost)
			require.ErrorContains(t, err, "rollcall cluster recover")

			s, err := OpenOrStartOver(n.dir, n.keys, quiet)
			require.NoError(t, err)
			require.NoError(t, s.Close())
			n.start()
			require.NotEqual(t, old, n.ID())
			require.ErrorContains(t, n.Found(n.ID()), "raft.db is damaged")
			g.eventually("it is a member", func() bool {
				return g.nodes[1].SetVote(t.Context(), n.ID(), false) == nil || g.nodes[2].SetVote(t.Context(), n.ID(), false) == nil
			})
			g.requireSound()
		})
	}
}

func TestADamagedEntryThatWasNotAppliedLosesTheLog(t *testing.T) {
	n := killedCopy(t)
	require.NoError(t, boltfile.Inspect(n.path(logFile), newLogAudit().strict))
	flipBit(`add"a"`)(t, n.path(logFile))
	_, err := Open(n.dir, n.keys, quiet)
	require.ErrorIs(t, err, ErrLogLost)
}

func TestRecoverGoesOnFromTheStateWhenTheLogIsLost(t *testing.T) {
	for name, startedOver := range map[string]bool{"lone": false, "after it found no cluster": true} {
		t.Run(name, func(t *testing.T) {
			n := killedCopy(t)
			flipBit(`"CurrentTerm"`)(t, n.path(logFile))
			if startedOver {
				s, err := OpenOrStartOver(n.dir, n.keys, quiet)
				require.NoError(t, err)
				require.NoError(t, s.Close())
			}
			_, err := Recover(n.dir, n.keys)
			require.NoError(t, err)
			n.start()
			count, err := n.add(t.Context(), "a")
			require.NoError(t, err)
			require.Equal(t, 6, count, "with the entries that only the log had")
			n.stop()
		})
	}
}

func TestStartingOverKeepsTheDataWhereverItIsInterrupted(t *testing.T) {
	for name, steps := range map[string]func(*dataDir) error{
		"without a log":  func(d *dataDir) error { return d.setAside(logFile) },
		"with a new log": func(d *dataDir) error { return d.newLog(identity{StartedOver: "damage"}) },
		"and damaged again": func(d *dataDir) error {
			return errors.Join(startOver(d, ErrDamaged), d.closeLog(), os.Truncate(d.file(logFile), 100))
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := treasureGroup(t, 1, true).nodes[0]
			n.stop()
			require.NoError(t, os.Truncate(n.path(logFile), 100))
			_, err := openDataDir(n.dir, n.keys, func(d *dataDir, _ error) error {
				require.NoError(t, steps(d))
				return io.ErrUnexpectedEOF
			})
			require.ErrorIs(t, err, io.ErrUnexpectedEOF)
			s, err := OpenOrStartOver(n.dir, n.keys, quiet)
			require.NoError(t, err)
			require.Error(t, s.NeverFounds())
			require.Zero(t, s.state.position())
			require.NoError(t, s.Close())
			_, err = Recover(n.dir, n.keys)
			require.NoError(t, err)
			n.start()
			require.NoError(t, n.treasure())
		})
	}
}

// A state that came from a peer may be of a later term than all that the node's log knows.
func TestRecoverDropsATailThatTheStateHasOvertaken(t *testing.T) {
	n := treasureGroup(t, 1, false).nodes[0]
	n.stop()
	d, err := openDataDir(n.dir, n.keys, refuseLostLog)
	require.NoError(t, err)
	at := d.state.position()
	old := at.Term - 1
	for index := at.Index; index < at.Index+2; index++ {
		require.NoError(t, d.log.StoreLog(&raft.Log{Index: index, Term: old, Data: command{term: old, kind: "keep", payload: []byte("stale")}.encode()}))
	}
	require.NoError(t, errors.Join(d.log.SetUint64(termKey, 0), d.close()))
	_, err = Recover(n.dir, n.keys)
	require.NoError(t, err)
	n.start()
	n.write("add", []byte(`"a"`))
	require.NoError(t, n.treasure())
	require.GreaterOrEqual(t, n.Status().Term, at.Term)
}

func TestAnEntryComesBackAsItWasStored(t *testing.T) {
	want := raft.Log{Index: 7, Term: 3, Type: raft.LogConfiguration, Data: []byte("data"), Extensions: []byte("origin")}
	key, raw := encodeNumber(want.Index), encodeEntry(&want)
	got, whole, err := decodeEntry(key, raw)
	require.NoError(t, err)
	require.True(t, whole)
	require.Equal(t, want, got)
	for bit := range 8 * len(raw) {
		corrupt := bytes.Clone(raw)
		corrupt[bit/8] ^= 1 << (bit % 8)
		_, whole, _ := decodeEntry(key, corrupt)
		require.False(t, whole, bit)
	}
	_, _, err = decodeEntry(encodeNumber(8), raw)
	require.Error(t, err, "under another index")
}
