package console

import (
	"slices"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// kindsOf returns the kinds of event in one of the filter's groups, or nil for all.
func kindsOf(group string) []timeline.Kind {
	switch group {
	case "trouble":
		return []timeline.Kind{timeline.Unhealthy, timeline.Held, timeline.Removed, timeline.SubscriberLost, timeline.NodePaused, timeline.PeerLost, timeline.Damage}
	case "changes":
		return []timeline.Kind{
			timeline.ConfigPublished, timeline.ConfigDeleted, timeline.Rollout, timeline.Edited, timeline.EditEnded, timeline.Drained, timeline.Undrained,
			timeline.ServiceChanged, timeline.Freeze, timeline.NamespaceChanged, timeline.AccessChanged, timeline.SwitchChanged,
		}
	case "":
		return nil
	default:
		return []timeline.Kind{timeline.Kind(group)}
	}
}

// events returns the newest events that match, newest first.
func (c *call) events(q ops.TimelineQuery) (timeline.Page, error) {
	page, err := do(c, ops.ReadTimeline, q)
	slices.Reverse(page.Events)
	return page, err
}

func (c *call) timeline() error {
	w := c.window("page")
	page, err := c.events(ops.TimelineQuery{
		Kinds: kindsOf(c.param("kind")), Namespace: c.param("ns"), Group: c.param("group"),
		Service: c.param("service"), DataID: c.param("dataId"), Address: c.param("address"), Since: ops.Duration{Duration: c.period(0)},
		// One event beyond the page shows that there is a next one. Nobody counts them all.
		Limit: min(w.Offset+w.Limit+1, ops.MaxEvents),
	})
	events := pageOf(c, "page", page.Events)
	events.Pager.Total = 0
	return c.pageWithNamespaces(err, "timeline", c.t("nav.timeline"), view{
		"Events": events, "Unreachable": page.Unreachable, "Kinds": c.texts[c.lang].Family("kind"),
	})
}

func serviceOf(e timeline.Event) catalog.ServiceKey {
	return catalog.ServiceKey{Namespace: e.Namespace, Group: e.Group, Name: e.Service}
}

func configOf(e timeline.Event) config.Key {
	return config.Key{Namespace: e.Namespace, Group: e.Group, DataID: e.DataID}
}
