package ops

import (
	"cmp"

	"github.com/rollcall-registry/rollcall/internal/audit"
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/approval"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/plan"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// noteShown notes as read the configs whose content is in an operation's result. Going by the
// type, it also covers an operation that is yet to be written. A file says for itself what it holds.
func (c call) noteShown(result any) {
	switch shown := result.(type) {
	case **config.Served:
		c.noteRead("fetch", (*shown).Key)
	case *config.Entry:
		c.noteRead("view", shown.Key)
	case *config.Document:
		c.noteRead("view", shown.Key)
	case *config.Revision:
		c.noteRead("history", shown.Key)
	case *editor.Diff:
		c.noteRead("diff", shown.Shown...)
	case *browse.Page[config.Entry]:
		for entry := range timeslice.Values(shown.Items, 1) {
			if entry.Content != "" {
				c.noteRead("search", entry.Key)
			}
		}
	case *browse.Page[config.Found]:
		for _, found := range shown.Items {
			if found.Excerpt != "" {
				c.noteRead("search", found.Key)
			}
		}
	case *editor.Transferred:
		c.noteRead("copy", shown.Sources...)
		c.notePlan(shown.Plan)
	case *editor.Outcome:
		c.notePlan(shown.Plan)
	case *editor.Checked:
		c.notePlan(shown.Plan)
	case *Planned:
		c.notePlan(shown.Plan)
	case *rollout.Status:
		c.notePlan(shown.MovePlan)
	case *approval.Shown:
		c.noteRequest(shown.Plan)
	}
}

// notePlan leaves out the configs that are new, of which a plan shows only what the caller sent.
func (c call) notePlan(p *plan.Plan) {
	if p == nil {
		return
	}
	for item := range timeslice.Values(p.Items, 1) {
		if item.Diff != "" && (item.Action != plan.Create || item.Version != 0) {
			c.noteRead("plan", config.Key{Namespace: item.Namespace, Group: item.Group, DataID: item.Name})
		}
	}
}

// noteRequest is notePlan for a stored plan, whose new configs are another user's.
func (c call) noteRequest(p *plan.Plan) {
	for item := range timeslice.Values(cmp.Or(p, &plan.Plan{}).Items, 1) {
		if item.Diff != "" {
			c.noteRead("plan", config.Key{Namespace: item.Namespace, Group: item.Group, DataID: item.Name})
		}
	}
}

func (c call) noteRead(how string, keys ...config.Key) {
	for _, key := range keys {
		c.note(audit.Reads, audit.Read, how, key, message.Detail{})
	}
}

// noteExport notes that configs were taken out together, from a scope whose parts may be empty or patterns.
func (c call) noteExport(how string, scope config.Key, keys []config.Key) {
	c.note(audit.Exports, audit.Export, how, scope, message.NewDetail("audit.configs", len(keys)))
	c.noteRead(how, keys...)
}

// noteSearch notes a search in content, whose hits tell of that. The phrase may be a secret itself.
func (c call) noteSearch(namespace, phrase string) {
	if phrase != "" {
		c.note(audit.Reads, audit.Search, "", config.Key{Namespace: namespace}, message.Detail{})
	}
}

// noteRefusal notes an error that says that the caller lacks a right, or ran into a protection.
func (c call) noteRefusal(err error) {
	if f := fault.From(err); auth.ErrNoRight.Is(f) || config.ErrProtected.Is(f) || config.ErrOwnChange.Is(f) {
		c.note(audit.Failures, audit.Denied, "", config.Key{}, message.Detail(f.Worded()))
	}
}

func (c call) note(stream audit.Stream, kind timeline.Kind, cause string, key config.Key, detail message.Detail) {
	c.Audit.Note(audit.Note{Stream: stream, Remote: c.caller.Remote.Addr(), App: c.caller.App, Event: timeline.Event{
		Kind: kind, Cause: cause, Actor: c.who.Name(), Client: c.caller.IP, Detail: detail,
		Namespace: key.Namespace, Group: key.Group, DataID: key.DataID,
	}})
}
