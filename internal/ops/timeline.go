package ops

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// MaxEvents is the most events that one read of the timeline returns.
const MaxEvents = 10_000

// Timeline reads what happened in the cluster.
type Timeline struct {
	gate   auth.Gate
	events *timeline.Merged
}

// NewTimeline returns the operations on the timeline.
func NewTimeline(gate auth.Gate, events *timeline.Merged) *Timeline {
	return &Timeline{gate: gate, events: events}
}

// TimelineQuery asks for the newest Limit events that match.
type TimelineQuery struct {
	timeline.Filter
	Limit int
}

// Read returns the events that the caller may see.
func (t *Timeline) Read(ctx context.Context, caller auth.Caller, q TimelineQuery) (timeline.Page, error) {
	who, err := loggedIn(ctx, t.gate, caller)
	if err != nil {
		return timeline.Page{}, err
	}
	if q.Limit < 0 || q.Limit > MaxEvents {
		return timeline.Page{}, fault.Errorf(fault.Invalid, "the limit must be between 0 and %d", MaxEvents)
	}
	return t.events.Read(ctx, q.Filter, q.Limit, func(e timeline.Event) bool { return maySee(who, e) }), nil
}

// Follow sends the events after a page that Read returned, until ctx ends or
// send fails. Rights are checked for each event.
func (t *Timeline) Follow(ctx context.Context, caller auth.Caller, filter timeline.Filter, page timeline.Page, send func(timeline.Event) error) error {
	who, err := loggedIn(ctx, t.gate, caller)
	if err != nil {
		return err
	}
	return t.events.Follow(ctx, filter, page, func(e timeline.Event) error {
		if !maySee(who, e) {
			return nil
		}
		return send(e)
	})
}

// maySee shows an event about a service or a config to those who may read it,
// and any other event to administrators.
func maySee(who auth.Principal, e timeline.Event) bool {
	switch {
	case e.Service != "":
		return who.Can(auth.Read, auth.Resource{Area: auth.Naming, Namespace: e.Namespace, Group: e.Group, Name: e.Service})
	case e.DataID != "":
		return who.Can(auth.Read, auth.Resource{Area: auth.Config, Namespace: e.Namespace, Group: e.Group, Name: e.DataID})
	default:
		return who.RequireAdmin() == nil
	}
}
