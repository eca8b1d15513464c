package naming

import (
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// The records of what operators change. The log adds who did it, and the
// proposer may give another cause and detail with durable.Because.

const causeOperator = "operator"

func serviceEvent(kind timeline.Kind, key catalog.ServiceKey, cause, detail string) timeline.Event {
	return timeline.Event{Kind: kind, Cause: cause, Detail: message.Detail{Text: detail}, Namespace: key.Namespace, Group: key.Group, Service: key.Name}
}

func (p Pair) changed(kind timeline.Kind, cause, detail string) timeline.Event {
	event := p.Event(kind, ephemeral.Publisher{})
	event.Cause, event.Detail.Text = cause, detail
	return event
}

func (l Location) editEnded(cause string, e catalog.Edit) timeline.Event {
	return l.Pair().changed(timeline.EditEnded, cause, e.String())
}

func (c editCommand) events(l Location, old catalog.Edit) []timeline.Event {
	switch {
	case !c.Edit.IsZero():
		return []timeline.Event{l.Pair().changed(timeline.Edited, string(c.Mode), c.Edit.String())}
	case c.Mode == Replace && !old.IsZero():
		return []timeline.Event{l.editEnded("undone", old)}
	}
	return nil
}

func (c keepCommand) events(l Location, old catalog.Edit) (events []timeline.Event) {
	if !c.Undo {
		old = old.Without(old.Without(c.Clear)) // Only what Clear names.
	}
	if !old.IsZero() {
		events = append(events, l.editEnded("undone", old))
	}
	if detail := c.Set.Edit.String(); detail != "" {
		if !c.Set.Until.IsZero() {
			detail += " until " + c.Set.Until.UTC().Format(time.RFC3339)
		}
		events = append(events, l.Pair().changed(timeline.Edited, "saved", detail))
	}
	return events
}

// events are for a change that is deferred, at a place whose edits were old.
func (c change) events(l Location, old edits) []timeline.Event {
	switch {
	case c.Edit != nil:
		return c.Edit.events(l, old.passing)
	case c.Keep != nil:
		return c.Keep.events(l, old.sum())
	case c.Drain != nil:
		return []timeline.Event{l.Pair().changed(timeline.Drained, causeOperator, "")}
	}
	return []timeline.Event{l.Pair().changed(timeline.Undrained, causeOperator, "")}
}
