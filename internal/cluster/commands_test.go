package cluster_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// novelty is a kind of command that only upgraded nodes know.
const novelty = "novelty"

func (n *node) upgrade() {
	n.stop()
	n.upgraded = true
	ready(n.start())
}

func (n *node) proposeNovelty(ctx context.Context) error {
	_, err := n.Log().Propose(ctx, novelty, nil)
	return err
}

func (n *node) hasLost(other *node) bool {
	return slices.ContainsFunc(n.Presences(), func(p cluster.Presence) bool { return p.ID == other.Net().Self().ID && !p.Up })
}

func TestANewCommandWaitsForTheLastUpgrade(t *testing.T) {
	w := newWorld(t)
	nodes := w.found("n1", "n2", "n3")
	n1, n2, n3 := nodes[0], nodes[1], nodes[2]
	n1.upgrade()
	err := n1.proposeNovelty(t.Context())
	require.ErrorIs(t, err, durable.ErrNotUpgraded)
	require.ErrorContains(t, err, "upgrade n2:8848 and n3:8848 first")

	n2.upgrade()
	n1.settles(3, 0)
	require.ErrorContains(t, n1.proposeNovelty(t.Context()), "upgrade n3:8848 first")
	gaveUp, cancel := context.WithCancel(t.Context())
	cancel()
	require.Error(t, n1.proposeNovelty(gaveUp))

	w.cut(n1, n3, true)
	w.eventually("n1 to lose n3", func() bool {
		assert.Error(t, n1.proposeNovelty(t.Context()))
		return n1.hasLost(n3)
	})
	require.ErrorContains(t, n1.proposeNovelty(t.Context()), "upgrade n3:8848 first", "n2 still reaches it")
	w.cut(n1, n3, false)
	n3.set("limit", "10") // It would not get past an entry that it does not know.
	require.Empty(t, n1.get(novelty))

	n3.upgrade()
	n1.settles(3, 0)
	require.NoError(t, n1.proposeNovelty(t.Context()))
	w.eventually("n3 applies it", func() bool { return n3.get(novelty) != "" })
}

func TestAMemberThatIsDownHoldsUpNoCommand(t *testing.T) {
	w := newWorld(t)
	nodes := w.found("n1", "n2", "n3")
	nodes[0].upgrade()
	nodes[1].upgrade()
	nodes[2].stop()
	w.eventually("the new command", func() bool { return nodes[0].proposeNovelty(t.Context()) == nil })
	nodes[2].upgrade()
	w.eventually("n3 catches up", func() bool { return nodes[2].get(novelty) != "" })
}

func TestOneFailedCallLetsNoNewCommandThrough(t *testing.T) {
	w := newWorld(t)
	nodes := w.found("n1", "n2", "n3")
	n1, n2, n3 := nodes[0], nodes[1], nodes[2]
	n1.upgrade()
	n2.upgrade()
	n1.settles(3, 0)
	w.cut(n1, n3, true)
	w.cut(n2, n3, true)
	err := n1.proposeNovelty(t.Context())
	require.True(t, err != nil || n1.hasLost(n3), "n3 was passed over before it counted as down")
}

func TestANewCommandNeedsTheWordOfAMajority(t *testing.T) {
	nodes := newWorld(t).found("n1", "n2", "n3")
	nodes[0].upgrade()
	nodes[1].stop()
	nodes[2].stop()
	require.ErrorContains(t, nodes[0].proposeNovelty(t.Context()), "too few nodes answer")
}
