package ops

import (
	"cmp"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/edits"
)

// InstanceUpdate is an edit of instances of one service through Nacos's API.
type InstanceUpdate struct {
	catalog.ServiceKey
	edits.Update
}

// UpdateInstances returns the places that it changed.
var UpdateInstances = declareOnService(Spec{Access: Operate}, func(c call, key catalog.ServiceKey, in InstanceUpdate) ([]catalog.Place, error) {
	if err := cmp.Or(in.Edit.Check(c.Naming.Limits.MetadataBytes), c.Naming.Limits.CheckBatch(len(in.Places))); err != nil {
		return nil, err
	}
	return in.Apply(c, c.Naming, key)
})

// ListEdits lists those that the caller may read.
var ListEdits = declareOnRegistry(Spec{
	Access: Filtered, Route: "GET /edits", ID: "list-edits", Summary: "List the edits of instances, also of those that are away",
}, func(c call, in edits.Target) ([]naming.ListedEdit, error) {
	return edits.List(c.Naming, in, c.readableServices()), nil
})

// Editing is the request of EditInstances.
type Editing struct {
	edits.Target
	Lasts Duration `query:"lasts" doc:"When the edit ends by itself; by default never."`
	Body  InstanceEdit
}

// InstanceEdit is the values to set, and those to take back.
type InstanceEdit struct {
	catalog.Edit
	Unset []string `json:"unset,omitempty" doc:"Metadata keys that go back to what the application registers."`
}

// EditInstances saves an edit that outlasts its instances.
var EditInstances = declareOnRegistry(Spec{
	Access: Operate, Route: "POST /edits", ID: "edit-instances", Summary: "Set the weight or metadata of instances, or disable or enable them",
	Description: "The edit lasts until it is undone or `lasts` has passed, also while the instance is away. The answer has the " +
		"edits that the instances now have, each with its end. Disabling or enabling an ephemeral instance needs no quorum.",
}, func(c call, in Editing) ([]naming.ListedEdit, error) {
	r := edits.Request{Target: in.Target, Set: in.Body.Edit, Clear: catalog.Edit{Metadata: map[string]string{}}, Lasts: in.Lasts.Duration}
	for _, key := range in.Body.Unset {
		r.Clear.Metadata[key] = ""
	}
	return SaveEdit.run(c, r)
})

// SaveEdit is EditInstances for the console, whose form can also take back a weight.
var SaveEdit = declareOnRegistry(Spec{Access: Operate}, func(c call, in edits.Request) ([]naming.ListedEdit, error) {
	err := edits.Save(c, c.Naming, in, c.Naming.Limits.MetadataBytes, c.who.Name(), func(pairs []naming.Pair) error {
		return cmp.Or(c.mayOperate(in.Target.Target)(pairs), c.Naming.Limits.CheckBatch(len(pairs)))
	})
	return edits.List(c.Naming, in.Target, c.readableServices()), err
})

// UndoEdits returns the undone edits that the caller may read.
var UndoEdits = declareOnRegistry(Spec{
	Access: Operate, Route: "DELETE /edits", ID: "undo-edits", Summary: "Undo the edits of instances, also of those that are away",
}, func(c call, in edits.Target) ([]naming.ListedEdit, error) {
	undone := edits.List(c.Naming, in, c.readableServices())
	return undone, edits.Undo(c, c.Naming, in, c.mayOperate(in.Target))
})
