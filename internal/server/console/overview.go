package console

import (
	"cmp"
	"net"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/approval"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/quota"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	// shownProblems is how many of each kind the overview names.
	shownProblems = 6
	// stalledAfter is how long a rollout may rest before it looks forgotten.
	stalledAfter = 30 * time.Minute
)

// situation is what the overview asks the cluster.
type situation struct {
	Services inspect.ServiceList
	Configs  browse.Page[config.Found]
	Eviction inspect.Eviction
	Lags     []naming.Lag
	Rollouts []rolloutRow
	Quotas   quota.Report
	Members  []cluster.Presence
	// Cluster is known only to an administrator.
	Cluster cluster.Status
	Trend   []inspect.Sample
	// Losses and Changes are newest first.
	Losses, Changes, Glass timeline.Page
	Requests               []config.ChangeRequest
}

func (c *call) overview() error {
	var s situation
	troubled := inspect.BrowseServices{Troubled: true, Window: browse.Window{Limit: c.shown("troubled", shownProblems)}}
	losses := ops.TimelineQuery{Since: ops.Duration{Duration: inspect.LossMemory}, Kinds: kindsOf("evicted"), Except: naming.AskedFor(), Limit: ops.MaxEvents}
	steps := []func() error{
		fetch(c, &s.Services, ops.BrowseServices, troubled),
		fetch(c, &s.Configs, ops.BrowseConfigs, config.Browsing{}),
		fetch(c, &s.Eviction, ops.ShowEviction, ops.None{}),
		fetch(c, &s.Quotas, ops.ListQuotas, ops.None{}),
		fetch(c, &s.Lags, ops.ListLags, ops.None{}),
		into(&s.Rollouts, c.activeRollouts),
		into(&s.Glass, c.brokenGlass),
		fetch(c, &s.Requests, ops.ListChanges, approval.Filter{}),
		fetch(c, &s.Members, ops.ListMembers, ops.None{}),
		into(&s.Losses, func() (timeline.Page, error) { return c.events(losses) }),
		into(&s.Changes, func() (timeline.Page, error) {
			return c.events(ops.TimelineQuery{Kinds: kindsOf("changes"), Limit: shownProblems})
		}),
	}
	if c.me.Admin {
		steps = append(steps, fetch(c, &s.Trend, ops.Trend, ops.None{}), fetch(c, &s.Cluster, ops.ClusterStatus, ops.Verification{}))
	} else {
		steps = append(steps, fetch(c, &s.Trend, ops.InstanceTrend, ops.None{}))
	}
	if err := together(steps...); err != nil {
		return err
	}
	slices.SortFunc(s.Members, func(a, b cluster.Presence) int { return cmp.Compare(a.Address, b.Address) })
	return c.page(nil, "overview", c.t("nav.overview"), view{
		"Now": s, "Problems": append(c.problems(s), c.quotaProblems(s.Quotas)...), "Charts": c.charts(s.Trend), "Host": c.r.Host, "Origin": c.origin(), "Prefix": c.prefix,
		"Empty": s.Services.Services == 0 && s.Configs.Total == 0, "Example": exampleInstance(s.Members),
		"Troubled": startOf(c, "troubled", s.Services.Page), "Losses": shorten(c, "losses", s.Losses.Events, shownProblems),
		"Holds": shorten(c, "holds", s.Eviction.Holds, shownProblems), "Drains": shorten(c, "drains", s.Eviction.Drains, shownProblems),
		"Lags": shorten(c, "lags", s.Lags, shownProblems), "Rollouts": shorten(c, "rollouts", s.Rollouts, shownProblems),
		"Glass": shorten(c, "glass", s.Glass.Events, shownProblems), "Requests": shorten(c, "requests", s.Requests, shownProblems),
	})
}

// exampleInstance is a registration that stays healthy with nothing behind it: a
// persistent one, which needs no heartbeats, of this node's own port.
func exampleInstance(members []cluster.Presence) (form string) {
	for _, member := range members {
		if host, port, err := net.SplitHostPort(member.Address); err == nil && member.Self {
			form = "serviceName=hello&ip=" + host + "&port=" + port + "&ephemeral=false"
		}
	}
	return form
}

func (c *call) origin() string {
	if c.r.TLS != nil || c.r.Header.Get("X-Forwarded-Proto") == "https" {
		return "https://" + c.r.Host
	}
	return "http://" + c.r.Host
}

// problems answers "is anything wrong now?", with a phrase for each kind of trouble.
func (c *call) problems(s situation) (found []string) {
	down, lagging, stalled := 0, 0, 0
	for _, member := range s.Members {
		if !member.Up {
			down++
		}
	}
	for _, lag := range s.Lags {
		lagging += lag.Subscribers
	}
	for _, r := range s.Rollouts {
		if r.Stalled {
			stalled++
		}
	}
	add := func(count int, key string) {
		if count > 0 {
			found = append(found, c.t(key, count))
		}
	}
	add(down, "problem.nodes")
	if !slices.ContainsFunc(s.Members, func(m cluster.Presence) bool { return m.Leader }) {
		found = append(found, c.t("problem.leader"))
	} else if down == 0 {
		add(len(s.Cluster.Problems), "problem.cluster")
	}
	add(s.Services.Total, "problem.services")
	add(len(s.Eviction.Holds), "problem.holds")
	add(lagging, "problem.lagging")
	add(stalled, "problem.rollouts")
	add(len(s.Glass.Events), "problem.glass")
	if !s.Eviction.FrozenUntil.IsZero() {
		found = append(found, c.t("problem.frozen"))
	}
	return found
}
