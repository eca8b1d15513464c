package ops

import (
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
)

// batchBody is the size of a body that carries a whole batch of configs, with their names.
func batchBody(l config.Limits) int64 { return jsonBody(l.BatchBytes) }

// TreeRequest has the files of a tree.
type TreeRequest struct {
	editor.TreeScope
	Source config.Source `query:"source" doc:"Where the tree is kept, such as a repository. That of each release is this with /NAMESPACE/GROUP."`
	Body   editor.Tree
}

// ChangesNothing implements Preview.
func (r TreeRequest) ChangesNothing() bool { return r.Body.DryRun }

// PutTree publishes configs of several namespaces and groups together.
var PutTree = declare(Spec{
	Access: Operate, Route: "PUT /configs/tree", ID: "put-tree", MaxBody: batchBody,
	Summary:     "Publish configs of several namespaces and groups in one step, each group as a release",
	Description: "`prune` also deletes the releases from this source for which there is no file left, within `namespace` and `group`.",
}, func(c call, in TreeRequest) (Planned, error) {
	p, err := c.Editor.ApplyTree(c, c.who, in.TreeScope, in.Source, in.Body)
	return Planned{Plan: p}, err
})

// PullTree is the inverse of PutTree.
var PullTree = declare(Spec{
	Access: Filtered, Route: "GET /configs/tree", ID: "get-tree", Summary: "Read the configs of several namespaces and groups as of one moment",
	Description: "It leaves out manifests, and the configs that only a release with another manifest has.",
}, func(c call, in editor.TreeScope) (editor.PulledTree, error) {
	pulled, err := c.Editor.PullTree(c, c.who, in)
	if err == nil {
		var keys []config.Key
		for _, file := range pulled.Files {
			keys = append(keys, file.Key)
		}
		c.noteExport("pull", config.Key{Namespace: in.Namespace, Group: in.Group}, keys)
	}
	return pulled, err
})

// CheckTree plans PutTree with the right to read.
var CheckTree = declare(Spec{
	Access: Read, Route: "POST /configs/tree/check", ID: "check-tree", MaxBody: batchBody,
	Summary: "Compare a tree with what is served, and change nothing",
}, func(c call, in TreeRequest) (editor.Checked, error) {
	return c.Editor.CheckTree(c, c.who, in.TreeScope, in.Source, in.Body)
})

// CheckRelease plans PutRelease with the right to read.
var CheckRelease = onConfig(Spec{
	Access: Read, Route: "POST /config/release/check", ID: "check-release", MaxBody: batchBody,
	Summary: "Compare the files of a release with what is served, and change nothing",
}, func(c call, in ReleaseRequest) (editor.Checked, error) {
	return c.Editor.CheckRelease(c, c.who, in.ConfigKey(), in.Source, in.Body)
})

// CopyConfigs copies configs between namespaces, all or none.
var CopyConfigs = declare(Spec{
	Access: Operate, Route: "POST /configs/copy", ID: "copy-configs", Summary: "Copy configs from one namespace to another",
	Description: "Unless `policy` says so, a config that the target has stays as it is, and is named in `skipped` if it differs.",
}, func(c call, in editor.Copy) (editor.Transferred, error) {
	return c.Editor.Copy(c, c.who, in)
})
