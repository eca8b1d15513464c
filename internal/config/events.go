package config

import (
	"cmp"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func (v *Version) event() timeline.Event {
	var detail message.Message
	switch v.Gray {
	case "":
		detail = message.New("config.event-version", v.Number)
	case Staged:
		detail = message.New("config.event-staged", v.Number)
	default:
		detail = message.New("config.event-gray", v.Number, v.Gray)
	}
	kind := timeline.ConfigPublished
	if v.Op == Deleted {
		kind = timeline.ConfigDeleted
	}
	return v.Key.event(kind, string(v.Op), detail, message.Verbatim(v.Message))
}

func (r Rollout) event() timeline.Event {
	detail := message.New("config.event-version", r.Number)
	if r.Phase == Running {
		detail = message.New("config.event-served", r.Number, r.Targets, cmp.Or(r.Plan.Rule.Percent, 100))
	}
	return r.Subject.event(timeline.Rollout, string(r.Phase), detail, r.Why())
}

func (k Key) event(kind timeline.Kind, cause string, detail, why message.Message) timeline.Event {
	if !why.IsZero() {
		detail = message.Join("join.colon", detail, why)
	}
	return timeline.Event{Kind: kind, Cause: cause, Detail: message.Detail(detail), Namespace: k.Namespace, Group: k.Group, DataID: k.DataID}
}
