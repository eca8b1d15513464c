package raftstore

import (
	"encoding/base64"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/base/seal/sealtest"
)

func (n *node) restartWith(keys seal.Keys) {
	n.stop()
	n.keys = keys
	n.start()
}

// requireSealed looks for the precious value, and for the hashes against which it could be guessed.
func (n *node) requireSealed() {
	t := n.group.tb
	t.Helper()
	n.group.eventually("wiped", func() bool { return n.Wiped(0) })
	require.NoError(t, n.state.save())
	sum, digest := hash("treasures", preciousKey, []byte(precious)), n.state.position().Digest
	for _, text := range []string{"precious-value", string(encodeNumber(sum)), strconv.FormatUint(digest, 10), string(encodeNumber(digest))} {
		require.Empty(t, sealtest.Holding(t, n.dir, text), "%q", text)
	}
}

func sealedGroup(t *testing.T, size int, trim bool) *group {
	g := treasureGroup(t, size, trim)
	for _, n := range g.nodes {
		n.restartWith(sealtest.Keys(t, "a", ""))
	}
	g.requireSound()
	for _, n := range g.nodes {
		n.requireSealed()
	}
	return g
}

// outrun writes until the running nodes have dropped all entries that they have now.
func (g *group) outrun(running ...*node) {
	running[0].write("add", []byte(`"a"`))
	last := running[0].state.position().Index
	for _, n := range running {
		g.eventually("trimmed", func() bool {
			n.write("add", []byte(`"a"`))
			return n.log.bounds.Load().first > last+1
		})
	}
}

func TestNodesAreSealedOneAtATime(t *testing.T) {
	g, keys := treasureGroup(t, 3, true), sealtest.Keys(t, "a", "")
	a, b, c := g.nodes[0], g.nodes[1], g.nodes[2]
	require.Contains(t, sealtest.Holding(t, a.dir, "precious-value"), stateFile)

	a.stop()
	flipBit(precious)(t, a.path(stateFile)) // It is set aside, with the rest of the value in clear.
	a.restartWith(keys)
	g.requireSound()
	a.requireSealed()

	b.stop()
	g.outrun(a, c)
	b.restartWith(keys)
	g.requireSound()
	b.requireSealed()

	c.stop()
	g.outrun(a, b)
	c.start()
	state, err := a.Copy()
	require.NoError(t, err)
	defer state.Close()
	require.ErrorIs(t, c.machine.receiveFrom(message.Verbatim("a"), state.pin.WriteTo), seal.ErrKey)
	state.Close()
	c.restartWith(keys)
	g.requireSound()
	for _, n := range g.nodes {
		n.write("keep", []byte(precious))
		n.requireSealed()
	}
}

func TestAMissingOrWrongKeyChangesNothing(t *testing.T) {
	for name, harm := range map[string]func(*node){
		"sound":           func(*node) {},
		"without a state": func(n *node) { require.NoError(n.group.tb, os.Remove(n.path(stateFile))) },
		"without a log":   func(n *node) { require.NoError(n.group.tb, os.Remove(n.path(logFile))) },
	} {
		t.Run(name, func(t *testing.T) {
			n := sealedGroup(t, 1, false).nodes[0]
			n.stop()
			harm(n)
			before := sealtest.Files(t, n.dir)
			for _, keys := range []seal.Keys{{}, sealtest.Keys(t, "b", "c")} {
				_, err := OpenOrStartOver(n.dir, keys, quiet)
				require.ErrorIs(t, err, seal.ErrKey)
				_, err = Recover(n.dir, keys)
				require.ErrorIs(t, err, seal.ErrKey)
			}
			after := sealtest.Files(t, n.dir)
			for path, content := range before {
				require.Equal(t, content, after[path], path)
			}
			if name == "without a log" {
				_, err := Recover(n.dir, n.keys)
				require.NoError(t, err)
			}
			n.start()
			n.group.requireSound()
			n.requireSealed()
		})
	}
}

func TestACrashAtAnyStepOfSealingLosesAndLeavesNothing(t *testing.T) {
	steps := []func(*dataDir) error{
		(*dataDir).oweWipe,
		func(d *dataDir) error { return d.writeSealed(d.state, d.file("transfer-1.tmp")) },
		func(d *dataDir) error { return d.sealState(d.state) },
		(*dataDir).sealLog,
		(*dataDir).wipeFreePages,
	}
	for _, old := range []string{"", "a"} {
		for last := range steps {
			t.Run(old+strconv.Itoa(last), func(t *testing.T) {
				n := treasureGroup(t, 1, false).nodes[0]
				n.restartWith(sealtest.Keys(t, old, ""))
				n.group.eventually("wiped", func() bool { return n.Wiped(0) })
				oldKey, count := n.keys.ID(), n.count("a")
				n.stop()
				d, err := openDataDir(n.dir, n.keys, refuseLostLog)
				require.NoError(t, err)
				d.keys = sealtest.Keys(t, "b", old)
				for _, step := range steps[:last+1] {
					require.NoError(t, step(d))
				}
				require.NoError(t, d.close())

				n.restartWith(d.keys)
				n.restartWith(sealtest.Keys(t, "b", ""))
				require.Equal(t, count, n.count("a"))
				n.group.requireSound()
				n.requireSealed()
				require.Nil(t, n.LastIncident())
				if old != "" {
					require.Empty(t, sealtest.Holding(t, n.dir, oldKey))
				}
			})
		}
	}
}

func TestChangingTheKeyRewritesNoRecordAndLeavesNoOldWrapping(t *testing.T) {
	n := sealedGroup(t, 1, false).nodes[0]
	stored := func() (value string) {
		require.NoError(t, n.state.read(func(f *fileReader) error {
			value = string(f.tx.Bucket([]byte(dataPrefix + "treasures")).Get([]byte(dataPrefix + preciousKey)))
			return nil
		}))
		return value
	}
	before, wrapped := stored(), n.state.cipher.Wrapped()
	inHeader := base64.StdEncoding.EncodeToString(wrapped)
	require.NotEmpty(t, sealtest.Holding(t, n.dir, inHeader))
	n.restartWith(sealtest.Keys(t, "b", "a"))
	require.Equal(t, before, stored())
	require.Empty(t, sealtest.Holding(t, n.dir, inHeader))
	n.stop()
	_, err := Open(n.dir, sealtest.Keys(t, "a", ""), quiet)
	require.ErrorIs(t, err, seal.ErrKey)
}

func TestDamageToSealedFilesIsRepaired(t *testing.T) {
	for name, text := range map[string]string{
		"record": preciousKey, "cipher of the state": base64.StdEncoding.EncodeToString([]byte("Rollcall sealed")),
	} {
		t.Run(name, func(t *testing.T) {
			g := sealedGroup(t, 3, true)
			n := g.nodes[0]
			n.stop()
			flipBit(text)(t, n.path(stateFile))
			n.start()
			g.requireSound()
			require.True(t, n.LastIncident().Repaired)
			n.requireSealed()
		})
	}
	t.Run("cipher of the log", func(t *testing.T) {
		n := sealedGroup(t, 1, false).nodes[0]
		id := n.keys.ID()
		n.stop()
		flipBit(id)(t, n.path(logFile))
		_, err := Open(n.dir, n.keys, quiet)
		require.ErrorIs(t, err, ErrLogLost, "and it is not taken for a wrong key")
		_, err = Recover(n.dir, n.keys)
		require.NoError(t, err)
		n.start()
		n.group.requireSound()
	})
}

func TestRecoverSalvagesTheSealedEntriesThatTheStateLacks(t *testing.T) {
	n := sealedGroup(t, 1, false).nodes[0]
	n.stop()
	older, err := os.ReadFile(n.path(stateFile))
	require.NoError(t, err)
	n.start()
	n.write("add", []byte(`"late"`))
	n.stop()
	require.NoError(t, os.WriteFile(n.path(stateFile), older, 0o600))
	flipBit("CurrentTerm")(t, n.path(logFile))
	_, err = Recover(n.dir, n.keys)
	require.NoError(t, err)
	n.start()
	n.group.requireSound()
	require.Equal(t, 1, n.count("late"))
	n.requireSealed()
}
