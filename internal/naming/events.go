package naming

import (
	"strconv"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// The records of what operators change. The log adds who did it, and the
// proposer may give another cause and detail with durable.Because.

const causeOperator = "operator"

func serviceEvent(kind timeline.Kind, key catalog.ServiceKey, cause string, detail message.Detail) timeline.Event {
	return timeline.Event{Kind: kind, Cause: cause, Detail: detail, Namespace: key.Namespace, Group: key.Group, Service: key.Name}
}

func (p Pair) changed(kind timeline.Kind, cause string, detail message.Detail) timeline.Event {
	return ephemeral.Event(kind, p.Service, p.Addr, ephemeral.Publisher{}, cause, detail)
}

func (l Location) editEnded(cause string, e catalog.Edit) timeline.Event {
	return l.Pair().changed(timeline.EditEnded, cause, message.Detail(e.Worded()))
}

func (c editCommand) events(l Location, old catalog.Edit) []timeline.Event {
	switch {
	case !c.Edit.IsZero():
		return []timeline.Event{l.Pair().changed(timeline.Edited, string(c.Mode), message.Detail(c.Edit.Worded()))}
	case c.Mode == Replace && !old.IsZero():
		return []timeline.Event{l.editEnded("undone", old)}
	}
	return nil
}

func (c saveCommand) events(l Location, old catalog.Edit) (events []timeline.Event) {
	if !c.Undo {
		old = old.Without(old.Without(c.Clear)) // Only what Clear names.
	}
	if !old.IsZero() {
		events = append(events, l.editEnded("undone", old))
	}
	if !c.Set.Edit.IsZero() {
		detail := message.Detail(c.Set.Edit.Worded())
		if !c.Set.Until.IsZero() {
			detail = message.NewDetail("naming.edit-until", detail, c.Set.Until.UTC().Format(time.RFC3339))
		}
		events = append(events, l.Pair().changed(timeline.Edited, "saved", detail))
	}
	return events
}

// events are for a change that is deferred, at a place whose edits were old.
func (c change) events(l Location, old edits) []timeline.Event {
	switch {
	case c.Edit != nil:
		return c.Edit.events(l, old.temporary)
	case c.Save != nil:
		return c.Save.events(l, old.sum())
	case c.Drain != nil:
		return []timeline.Event{l.Pair().changed(timeline.Drained, causeOperator, message.Detail{})}
	}
	return []timeline.Event{l.Pair().changed(timeline.Undrained, causeOperator, message.Detail{})}
}

// EnabledBy returns the enabled flag that the event of an edit names, if it names one.
func EnabledBy(e timeline.Event) (enabled, named bool) {
	value := valueIn(e.Args, "naming.edit-enabled")
	return value == strconv.FormatBool(true), value != ""
}

// WeightBy returns the weight that the event of an edit names, if it names one.
func WeightBy(e timeline.Event) (weight float64, named bool) {
	weight, err := strconv.ParseFloat(valueIn(e.Args, "naming.edit-weight"), 64)
	return weight, err == nil
}

func valueIn(args []message.Coded, code string) string {
	for _, arg := range args {
		if arg.Code == code && len(arg.Args) > 0 {
			return arg.Args[0].Text
		}
		if value := valueIn(arg.Args, code); value != "" {
			return value
		}
	}
	return ""
}

// AskedFor returns the causes for which an instance is removed without having been lost.
func AskedFor() []string {
	return []string{ephemeral.CauseDeregistered, ephemeral.CauseReplaced, ephemeral.CauseReleased}
}
