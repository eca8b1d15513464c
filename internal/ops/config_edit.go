package ops

import (
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// ConfigRequest is a request with a body about one config.
type ConfigRequest[Body any] struct {
	ConfigName
	Body Body `embed:""`
}

// ForConfig returns the request about the config with a key.
func ForConfig[Body any](key config.Key, body Body) ConfigRequest[Body] {
	return ConfigRequest[Body]{NameConfig(key), body}
}

// ChangesNothing implements Preview.
func (r ConfigRequest[Body]) ChangesNothing() bool {
	preview, ok := any(r.Body).(Preview)
	return ok && preview.ChangesNothing()
}

// jsonBody is the size of a body that carries text of that size: JSON writes a byte as six at most.
func jsonBody(text int) int64 { return 6*int64(text) + 1<<20 }

// PutConfig writes a config as an operator does.
var PutConfig = onConfig(Spec{
	Access: Operate, Route: "PUT /config", ID: "put-config", Summary: "Check the syntax of a config, and publish or stage it",
	MaxBody: func(l config.Limits) int64 { return jsonBody(l.ContentBytes) },
}, func(c call, in ConfigRequest[editor.Put]) (editor.Outcome, error) {
	return c.Editor.Put(c, c.who, in.ConfigKey(), in.Body)
})

// CheckSyntax checks the content of a put, whose name may be incomplete, and writes nothing.
var CheckSyntax = declare(Spec{Access: Filtered}, func(c call, in ConfigRequest[editor.Put]) (editor.Verdict, error) {
	return c.Editor.CheckSyntax(c.who, in.ConfigKey(), in.Body.Type, in.Body.Content)
})

// RestoreConfig writes an earlier version again.
var RestoreConfig = onConfig(Spec{
	Access: Operate, Route: "POST /config/restore", ID: "restore-config", Summary: "Publish an earlier version again",
	Description: "Restoring a manifest restores its whole release.",
}, func(c call, in ConfigRequest[editor.Restore]) (editor.Outcome, error) {
	return c.Editor.Restore(c, c.who, in.ConfigKey(), in.Body)
})

// DeleteConfigsByID deletes configs as Nacos's API does, all or none, and counts them.
var DeleteConfigsByID = declare(Spec{Access: Operate}, func(c call, ids []uint64) (int, error) {
	w, err := c.Editor.Deletion(c, c.who, ids)
	if err != nil || len(w.Changes) == 0 {
		return 0, err
	}
	result, err := c.Configs.Write(c, w)
	return len(result.Written), err
})

// ConfigsRemoval names configs to delete by their IDs.
type ConfigsRemoval struct {
	IDs     []uint64
	Message string
	plan.Review
}

// DeleteConfigs is DeleteConfig for several, all or none.
var DeleteConfigs = declare(Spec{Access: Operate}, func(c call, in ConfigsRemoval) (Planned, error) {
	w, err := c.Editor.Deletion(c, c.who, in.IDs)
	if err != nil {
		return Planned{}, err
	}
	w.By.Message = in.Message
	p, err := c.Editor.Delete(c, c.who, w, in.Review)
	return planned(in.Review, p), err
})

// ReleaseRequest names the manifest of a release.
type ReleaseRequest struct {
	ConfigName
	Source config.Source `query:"source" doc:"Where the files are kept, such as a repository. A release is not changed from another source."`
	Body   editor.Release
}

// ChangesNothing implements Preview.
func (r ReleaseRequest) ChangesNothing() bool { return r.Body.DryRun }

// PutRelease publishes configs of one group together.
var PutRelease = onConfig(Spec{
	Access: Operate, Route: "PUT /config/release", ID: "put-release",
	Summary:     "Publish or stage several configs of a group, and their manifest, in one step",
	Description: "`dataId` names the manifest. Files that equal what is served get no new version.",
	MaxBody:     batchBody,
}, func(c call, in ReleaseRequest) (editor.Outcome, error) {
	return c.Editor.Release(c, c.who, in.ConfigKey(), in.Source, in.Body)
})

// PullRelease returns the configs of a release, never a mix of two.
var PullRelease = onConfig(Spec{
	Access: Read, Route: "GET /config/release", ID: "get-release", Summary: "Read the configs of a release",
	Description: "`dataId` names the manifest. If it does not exist, the answer has all configs of the group.",
}, func(c call, in ConfigName) (editor.Pulled, error) {
	pulled, err := c.Editor.Pull(c, c.who, in.ConfigKey())
	if err == nil {
		var keys []config.Key
		for _, file := range pulled.Files {
			keys = append(keys, in.ConfigKey().Sibling(file.DataID))
		}
		c.noteExport("pull", in.ConfigKey(), keys)
	}
	return pulled, err
})

// ConfigClone names configs to copy.
type ConfigClone struct {
	editor.Transfer
	Items []editor.CloneItem
}

// CloneConfigs copies configs, all or none.
var CloneConfigs = declare(Spec{Access: Operate}, func(c call, in ConfigClone) (editor.Transferred, error) {
	return c.Editor.Clone(c, c.who, in.Items, in.Transfer)
})

// GetRollout returns the rollout that a config is in, or else its last one.
var GetRollout = onConfig(Spec{
	Access: Read, Route: "GET /config/rollout", ID: "get-rollout", Summary: "Show the rollout that a config is in, or its last one",
}, func(c call, in ConfigName) (rollout.Status, error) {
	return c.Rollouts.Show(c, c.who, in.ConfigKey())
})

// ListRollouts lists the active rollouts whose configs the caller may read.
var ListRollouts = declare(Spec{Access: Filtered}, func(c call, _ None) ([]config.Rollout, error) {
	return c.Rollouts.Active(c.Configs.ReadableBy(c.who))
})

// MoveRollout takes the rollout that a config is in to a phase.
var MoveRollout = onConfig(Spec{
	Access: Operate, Route: "POST /config/rollout", ID: "move-rollout", Summary: "Promote, abort, pause, resume or widen a rollout",
}, func(c call, in ConfigRequest[rollout.Move]) (rollout.Status, error) {
	return c.Rollouts.Move(c, c.who, in.ConfigKey(), in.Body)
})
