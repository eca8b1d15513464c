package config

import (
	"cmp"
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// record puts what a command did on the timeline.
func (r Result) record(tx durable.Tx) {
	for _, rollout := range r.Rollouts {
		tx.Record(rollout.event())
	}
	for _, v := range r.Written {
		tx.Record(v.event())
	}
}

// Served leaves of an import what is served now, and not the whole past.
func (r Result) Served() (now Result) {
	last := map[string]int{}
	for i, v := range r.Written {
		last[v.Gray] = i
	}
	for i, v := range r.Written {
		if last[v.Gray] == i {
			now.Written = append(now.Written, v)
		}
	}
	return now
}

func (v *Version) event() timeline.Event {
	event := timeline.Event{
		Kind: timeline.ConfigPublished, Cause: string(v.Op), Detail: message.Detail{Text: fmt.Sprintf("version %d", v.Number)},
		Namespace: v.Namespace, Group: v.Group, DataID: v.DataID,
	}
	if v.Gray != "" {
		event.Detail.Text += " (" + v.Gray + ")"
	}
	if v.Op == Deleted {
		event.Kind = timeline.ConfigDeleted
	}
	if v.Message != "" {
		event.Detail.Text += ": " + v.Message
	}
	return event
}

func (r Rollout) event() timeline.Event {
	detail := fmt.Sprintf("version %d", r.Number)
	if r.Phase == Running {
		detail += fmt.Sprintf(" is served to %d listeners (%d%% of those selected)", r.Targets, cmp.Or(r.Plan.Rule.Percent, 100))
	}
	if r.Reason != "" {
		detail += ": " + r.Reason
	}
	return timeline.Event{
		Kind: timeline.Rollout, Cause: string(r.Phase), Detail: message.Detail{Text: detail},
		Namespace: r.Subject.Namespace, Group: r.Subject.Group, DataID: r.Subject.DataID,
	}
}
