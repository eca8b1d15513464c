package console

import (
	"slices"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// kindsOf returns the kinds of event in one of the filter's groups, or nil for all.
func kindsOf(group string) []timeline.Kind {
	switch group {
	case "trouble":
		return []timeline.Kind{timeline.Unhealthy, timeline.Held, timeline.Removed, timeline.SubscriberLost, timeline.NodePaused, timeline.PeerLost, timeline.Damage}
	case "evicted":
		return []timeline.Kind{timeline.Removed}
	case "changes":
		return []timeline.Kind{
			timeline.ConfigPublished, timeline.ConfigDeleted, timeline.Rollout, timeline.ChangeRequest, timeline.GlassBroken,
			timeline.Edited, timeline.EditEnded, timeline.Drained, timeline.Undrained,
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
	var except []string
	if kind := c.param("kind"); kind == "trouble" || kind == "evicted" {
		except = naming.AskedFor()
	}
	query := ops.TimelineQuery{
		Kinds: kindsOf(c.param("kind")), Except: except, Namespace: c.param("ns"), Group: c.param("group"),
		Service: c.param("service"), DataID: c.param("dataId"), Address: c.param("address"), Since: ops.Duration{Duration: c.period(0)},
		// One event beyond the page shows that there is a next one. Nobody counts them all.
		Limit: min(w.Offset+w.Limit+1, ops.MaxEvents),
	}
	var page timeline.Page
	var namespaces []option
	err := together(into(&page, func() (timeline.Page, error) { return c.events(query) }), into(&namespaces, c.timelineNamespaces))
	events := pageOf(c, "page", page.Events)
	events.Pager.Total = 0
	return c.page(err, "timeline", c.t("nav.timeline"), view{
		"Events": events, "Unreachable": page.Unreachable, "Kinds": c.texts[c.lang].Family("kind"), "Namespaces": namespaces,
		"Beyond": page.More && events.Pager.Next == "",
	})
}

// timelineNamespaces includes those of which only events are left.
func (c *call) timelineNamespaces() ([]option, error) {
	if c.byScript() { // A live update leaves the filter alone.
		return nil, nil
	}
	inEvents, err := do(c, ops.TimelineNamespaces, ops.None{})
	if err != nil {
		return nil, err
	}
	return c.namespaceChoices(inEvents...)
}

func serviceOf(e timeline.Event) catalog.ServiceKey {
	return catalog.ServiceKey{Namespace: e.Namespace, Group: e.Group, Name: e.Service}
}

func configOf(e timeline.Event) config.Key {
	return config.Key{Namespace: e.Namespace, Group: e.Group, DataID: e.DataID}
}
