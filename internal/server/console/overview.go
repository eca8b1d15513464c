package console

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	// shownProblems is how many of each kind the overview names.
	shownProblems = 6
	// stalledAfter is how long a rollout may rest before it looks forgotten.
	stalledAfter = 30 * time.Minute
	// lossMemory is how long the overview mentions an eviction.
	lossMemory = 15 * time.Minute
)

// situation is what the overview asks the cluster.
type situation struct {
	Services inspect.ServiceList
	Configs  browse.Page[config.Found]
	Eviction inspect.Eviction
	Lags     []naming.Lag
	Rollouts []rolloutRow
	Members  []cluster.Presence
	// Cluster is known only to an administrator.
	Cluster cluster.Status
	Trend   []inspect.Sample
	// Losses and Changes are newest first.
	Losses, Changes []timeline.Event
	// Emptied counts the services that losses have left without an instance.
	Emptied int
}

func (c *call) overview() error {
	var s situation
	err := together(
		fetch(c, &s.Services, ops.BrowseServices, inspect.BrowseServices{Troubled: true, Window: browse.Window{Limit: shownProblems}}),
		fetch(c, &s.Configs, ops.BrowseConfigs, config.Browsing{}),
		fetch(c, &s.Eviction, ops.ShowEviction, ops.None{}),
		fetch(c, &s.Lags, ops.ListLags, ops.None{}),
		fetch(c, &s.Trend, ops.Trend, ops.None{}),
		into(&s.Rollouts, c.activeRollouts),
		fetch(c, &s.Members, ops.ListMembers, ops.None{}),
		func() (err error) {
			if s.Losses, err = c.recentLosses(); err == nil {
				s.Emptied, err = c.emptiedBy(s.Losses)
			}
			s.Losses = head(s.Losses, shownProblems)
			return err
		},
		into(&s.Changes, c.recentChanges),
		func() (err error) {
			if c.me.Admin {
				s.Cluster, err = do(c, ops.ClusterStatus, ops.Verification{})
			}
			return err
		},
	)
	if err != nil {
		return err
	}
	slices.SortFunc(s.Members, func(a, b cluster.Presence) int { return cmp.Compare(a.Address, b.Address) })
	return c.page(nil, "overview", c.t("nav.overview"), view{
		"Now": s, "Problems": c.problems(s), "Charts": c.charts(s.Trend), "Host": c.r.Host, "Origin": c.origin(), "Prefix": c.prefix,
		"Empty": s.Services.Services == 0 && s.Configs.Total == 0, "Holds": head(s.Eviction.Holds, shownProblems),
		"Lags": head(s.Lags, shownProblems), "Drains": head(s.Eviction.Drains, shownProblems), "Rollouts": head(s.Rollouts, shownProblems),
	})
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
	add(s.Emptied, "problem.emptied")
	add(len(s.Eviction.Holds), "problem.holds")
	add(lagging, "problem.lagging")
	add(stalled, "problem.rollouts")
	if !s.Eviction.FrozenUntil.IsZero() {
		found = append(found, c.t("problem.frozen"))
	}
	return found
}

// recentLosses returns the instances that were removed without having asked for it.
func (c *call) recentLosses() ([]timeline.Event, error) {
	page, err := c.events(ops.TimelineQuery{Since: ops.Duration{Duration: lossMemory}, Kinds: []timeline.Kind{timeline.Removed}, Limit: 500})
	return slices.DeleteFunc(page.Events, func(e timeline.Event) bool {
		return e.Cause == ephemeral.CauseDeregistered || e.Cause == ephemeral.CauseReplaced || e.Cause == ephemeral.CauseReleased
	}), err
}

// emptiedBy counts the services of the losses that have no instance now. Nothing
// of them is unhealthy, so no other figure shows them.
func (c *call) emptiedBy(losses []timeline.Event) (emptied int, err error) {
	services := map[catalog.ServiceKey]bool{}
	for _, loss := range losses {
		services[serviceOf(loss)] = true
	}
	for key := range services {
		detail, err := do(c, ops.GetService, key)
		if unless(catalog.ErrServiceNotFound, err) != nil {
			return 0, err
		}
		if len(detail.Instances) == 0 {
			emptied++
		}
	}
	return emptied, nil
}

func (c *call) recentChanges() ([]timeline.Event, error) {
	page, err := c.events(ops.TimelineQuery{Kinds: kindsOf("changes"), Limit: shownProblems})
	return page.Events, err
}
