package console

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (c *call) clients() error {
	list, err := do(c, ops.BrowseClients, inspect.BrowseClients{Window: c.window("page"), Agent: c.query.Get("agent"), Text: c.param("q")})
	total := 0
	for _, count := range list.Agents {
		total += count
	}
	commonestFirst := func(a, b string) int { return cmp.Or(list.Agents[b]-list.Agents[a], cmp.Compare(a, b)) }
	agents := pageOf(c, "agents", slices.SortedFunc(maps.Keys(list.Agents), commonestFirst))
	return c.page(err, "clients", c.t("nav.clients"), view{"List": list, "Pager": c.pager("page", list.Total), "Agents": agents, "Connections": total})
}

func (c *call) cluster() error {
	status, err := do(c, ops.ClusterStatus, ops.Verification{})
	if err != nil {
		return err
	}
	eviction, err := do(c, ops.ShowEviction, ops.None{})
	err = unless(naming.ErrWarmingUp, err) // This page is needed most when the node is not ready.
	return c.page(err, "cluster", c.t("nav.cluster"), view{"Status": status, "Eviction": eviction, "Holds": pageOf(c, "page", eviction.Holds)})
}

func (c *call) askRemoveNode() (confirmation, error) {
	self, err := do(c, ops.DescribeNode, ops.None{})
	node, refused := do(c, ops.RemoveMember, ops.MemberName{Node: c.param("node"), Review: c.dryRun()})
	q := confirmation{Title: c.t("cluster.remove-ask", node.Address), Button: c.t("cluster.remove"), Back: c.link("/cluster"), Plan: node.Plan}
	if node.ID == self.ID {
		q.Effects = []string{c.t("cluster.remove-self")}
	}
	return q, cmp.Or(err, refused)
}

func (c *call) removeNode() error {
	self, err := do(c, ops.DescribeNode, ops.None{})
	if err != nil {
		return err
	}
	removed, err := do(c, ops.RemoveMember, ops.MemberName{Node: c.param("node"), Review: c.asPlanned()})
	if removed.ID == self.ID {
		return c.done(err, "done.removed-self", c.link("/cluster"))
	}
	return c.done(err, "done.removed", c.link("/cluster"))
}

func (c *call) askRebalance() (confirmation, error) {
	status, err := do(c, ops.ClusterStatus, ops.Verification{})
	q := confirmation{
		Title: c.t("cluster.rebalance-ask"), Button: c.t("cluster.rebalance"), Back: c.link("/cluster"), Harmless: true,
		Effects: []string{c.t("cluster.rebalance-effect"), c.t("cluster.rebalance-time", c.texts[c.lang].duration(cluster.BalanceTimeout))},
	}
	for _, node := range status.Nodes {
		note := c.t("cluster.connections", node.Connections)
		if node.State != cluster.Serving {
			note = c.texts[c.lang].word("node", node.State)
		}
		q.Items = append(q.Items, item{Name: node.Address, Note: note})
	}
	return q, err
}

func (c *call) askFreeze() (confirmation, error) {
	if c.checked("end") {
		eviction, err := do(c, ops.ShowEviction, ops.None{})
		q := confirmation{
			Title: c.t("freeze.end-ask"), Button: c.t("freeze.end"), Back: c.link("/cluster"),
			Effects: []string{c.t("freeze.end-effect", len(eviction.Holds))},
		}
		for _, hold := range eviction.Holds {
			q.Items = append(q.Items, item{Name: hold.Addr.String(), Note: hold.Service.String()})
		}
		return q, err
	}
	return confirmation{
		Title: c.t("freeze.ask"), Button: c.t("freeze.begin"), Back: c.link("/cluster"), Effects: []string{c.t("freeze.effect")},
		Fields: []field{{Name: "lasts", Label: c.t("drain.lasts"), Options: c.durations(15*time.Minute, time.Hour, 8*time.Hour)}},
	}, nil
}

// freeze ends the freeze if the form names no duration.
func (c *call) freeze() error {
	lasts, err := typed(c, "lasts", "drain.lasts", clock.ParseDuration)
	if err == nil {
		_, err = do(c, ops.Freeze, ops.Freezing{For: ops.Duration{Duration: lasts}})
	}
	return c.done(err, "done.saved", c.link("/cluster"))
}

func (c *call) rebalance() error {
	balance, err := do(c, ops.Rebalance, ops.Rebalancing{})
	if !balance.Even {
		return c.done(err, "done.uneven", c.link("/cluster"))
	}
	return c.done(err, "done.rebalanced", c.link("/cluster"))
}
