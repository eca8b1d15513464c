package ops

import (
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// MaxEvents is the most events that one read of the timeline returns.
const MaxEvents = 10_000

// TimelineQuery asks for the newest events that match.
type TimelineQuery struct {
	Service   string          `query:"service" placeholder:"NAME" doc:"Only events of this service."`
	DataID    string          `query:"dataId" placeholder:"NAME" doc:"Only events of this config."`
	Address   string          `query:"address" placeholder:"IP[:PORT]" doc:"Only events of instances on this address."`
	Namespace string          `query:"namespace" short:"n" placeholder:"NAME" doc:"Only events in this namespace."`
	Group     string          `query:"group" short:"g" placeholder:"NAME" doc:"Only events in this group."`
	Kinds     []timeline.Kind `query:"kind" name:"kind" doc:"Only events of these kinds, such as removed,held."`
	Except    []string        `query:"except" placeholder:"CAUSE" doc:"Leave out events with these causes, such as deregistered."`
	Since     Duration        `query:"since" placeholder:"DURATION" doc:"Only events younger than this, such as 15m."`
	Limit     int             `query:"limit" default:"100" doc:"How many of the newest events to show."`
}

func (q TimelineQuery) filter() timeline.Filter {
	return timeline.Filter{
		Since: ago(q.Since), Kinds: q.Kinds, Except: q.Except, Namespace: q.Namespace, Group: q.Group, Service: q.Service, DataID: q.DataID, Address: q.Address,
	}
}

// ago returns the time that long ago, or the zero time if no length is given.
func ago(d Duration) time.Time {
	if d.Duration <= 0 {
		return time.Time{}
	}
	return time.Now().Add(-d.Duration)
}

// ReadTimeline returns the events that the caller may see.
var ReadTimeline = declare(Spec{
	Access: Filtered, Route: "GET /timeline", ID: "read-timeline", Summary: "Read the newest events of all nodes",
	Description: "Works without a quorum. Nodes that do not answer are named in `unreachable`.",
}, func(c call, in TimelineQuery) (timeline.Page, error) {
	if in.Limit < 0 || in.Limit > MaxEvents {
		return timeline.Page{}, fault.New(fault.Invalid, "timeline.bad-limit", MaxEvents)
	}
	return c.Timeline.Read(c, in.filter(), in.Limit, func(e timeline.Event) bool { return maySee(c.who, e) }), nil
})

// TimelineNamespaces returns the namespaces of the events that the caller may see.
var TimelineNamespaces = declare(Spec{Access: Filtered}, func(c call, _ None) ([]string, error) {
	return c.Timeline.Namespaces(c, func(e timeline.Event) bool { return maySee(c.who, e) }), nil
})

// FollowTimeline is ReadTimeline, and then sends later events. Rights are checked for each.
var FollowTimeline = declare(Spec{
	Access: Filtered, Route: "GET /timeline/stream", ID: "follow-timeline", Summary: "Follow the timeline",
	Description: "Server-sent events. The first, named `page`, is what `read-timeline` returns. " +
		"Each later one, named `event`, is one event as it happens.",
}, func(c call, in TimelineQuery) (Stream, error) {
	page, err := ReadTimeline.run(c, in)
	return func(send func(string, any) error) error {
		if err := send("page", page); err != nil {
			return err
		}
		return c.Timeline.Follow(c, in.filter(), page, func(e timeline.Event) error {
			if !maySee(c.who, e) {
				return nil
			}
			return send("event", e)
		})
	}, err
})

// maySee shows an event about a service or a config to those who may read it,
// broken glass to those who may read in its namespace, and any other event to administrators.
func maySee(who auth.Principal, e timeline.Event) bool {
	switch {
	case e.Service != "":
		return who.Can(auth.Read, auth.Resource{Area: auth.Naming, Namespace: e.Namespace, Group: e.Group, Name: e.Service})
	case e.DataID != "":
		return who.Can(auth.Read, auth.Resource{Area: auth.Config, Namespace: e.Namespace, Group: e.Group, Name: e.DataID})
	case e.Kind == timeline.GlassBroken: // Those who relied on the protection must hear of it.
		_, concerned := auth.RightsOf(who).Some(auth.Config, e.Namespace, auth.Read)
		return concerned
	default:
		return who.RequireAdmin() == nil
	}
}
