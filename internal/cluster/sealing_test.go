package cluster_test

import (
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/seal/sealtest"
	"github.com/rollcall-registry/rollcall/internal/cluster"
)

// listener is a log that waits for some words.
type listener struct {
	words string
	heard atomic.Bool
}

func (l *listener) Write(line []byte) (int, error) {
	l.heard.CompareAndSwap(false, strings.Contains(string(line), l.words))
	return len(line), nil
}

func (n *node) listenFor(words string) (heard func() bool) {
	l := &listener{words: words}
	n.options.Logger = slog.New(slog.NewTextHandler(l, nil))
	return l.heard.Load
}

func TestANewNodeNeedsTheKeyOfItsCluster(t *testing.T) {
	w := newWorld(t)
	first := w.node("a", "a")
	first.options.Keys = sealtest.Keys(t, "a", "")
	ready(first.start())
	keyless, mistaken := w.node("b", "a", "b"), w.node("c", "a", "c")
	mistaken.options.Keys = sealtest.Keys(t, "c", "")
	asksForOne, namesAnother := keyless.listenFor("none was given"), mistaken.listenFor("is another")
	keyless.start()
	mistaken.start()
	w.eventually("both say why they wait", func() bool { return asksForOne() && namesAnother() })
	require.Len(t, first.Net().Members(), 1)

	for _, n := range []*node{keyless, mistaken} {
		n.stop()
		n.options.Keys = first.options.Keys
		ready(n.start())
	}
	first.status("all sealed", func(s cluster.Status) bool {
		return len(s.Nodes) == 3 && len(s.Problems)+len(s.Warnings) == 0 && s.Sealing == cluster.Sealed
	})
}

func TestTheKeyOfANodeThatSteppedDownKeepsNobodyFromItsSuccessor(t *testing.T) {
	w := newWorld(t)
	former := w.node("former", "former")
	former.options.Keys = sealtest.Keys(t, "a", "")
	ready(former.start())
	former.set("limit", "10")
	restored, joiner := former.restoreOnto(w.node("restored", "restored")), w.node("joiner", "former", "restored", "joiner")
	former.stop()
	restored.options.Keys, joiner.options.Keys = sealtest.Keys(t, "b", ""), sealtest.Keys(t, "b", "")
	ready(restored.start())
	former.knows("former", "restored")
	former.start().stepsDown()
	ready(joiner.start())
	require.Equal(t, "10", joiner.get("limit"))
}

func TestNodesWithDifferentKeysFoundNothing(t *testing.T) {
	w := newWorld(t)
	a, b := w.node("a", "a", "b"), w.node("b", "a", "b")
	a.options.Keys = sealtest.Keys(t, "a", "")
	heardA, heardB := a.listenFor("differ in ROLLCALL_DATA_KEY"), b.listenFor("differ in ROLLCALL_DATA_KEY")
	a.start()
	b.start()
	w.eventually("both say why they wait", func() bool { return heardA() && heardB() })
	require.Zero(t, w.count("founded"))
}

func TestTheStepsOfGivingAKeyAreWarnedOfAndAreNoProblem(t *testing.T) {
	nodes := newWorld(t).found("a", "b")
	is := func(sealing cluster.Sealing, warnings int) {
		nodes[0].status(string(sealing), func(s cluster.Status) bool {
			return s.Sealing == sealing && len(s.Warnings) == warnings && len(s.Problems) == 0
		})
	}
	give := func(n *node, key, old string) {
		n.stop()
		n.options.Keys = sealtest.Keys(t, key, old)
		ready(n.start())
	}
	is(cluster.Local, 0)
	give(nodes[0], "a", "")
	is(cluster.Unsealed, 1)
	give(nodes[1], "a", "")
	is(cluster.Sealed, 0)
	give(nodes[0], "b", "a")
	is(cluster.KeysDiffer, 1)
}
