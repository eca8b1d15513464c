package editor

import (
	"cmp"
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// Copy selects configs of one namespace for another. Environments differ on purpose,
// so unless asked it changes nothing that the target has.
type Copy struct {
	FromNamespace   string        `query:"fromNamespace" required:"true" placeholder:"NAMESPACE" doc:"Namespace to copy from."`
	Namespace       string        `query:"namespace" required:"true" short:"n" doc:"Namespace to copy to."`
	DataID          string        `query:"dataId" arg:"" optional:"" name:"pattern" doc:"Only dataIds like this, in which * is any text."`
	Group           string        `query:"group" short:"g" doc:"Only groups like this, in which * is any text. All unless given."`
	Policy          config.Policy `query:"policy" default:"skip" enum:"abort,skip,overwrite" doc:"If the target has a config and it differs: skip it, abort and write nothing, or overwrite it."`
	ClearAttributes bool          `query:"clearAttributes" doc:"Empty the attributes that a config has in the target and lacks in the source."`
	Message         string        `query:"message" short:"m" doc:"Why, for the history."`
	plan.Review
}

// Copy is Clone for the readable configs that match. It leaves out manifests, which
// would not describe what the target has.
func (e *Editor) Copy(ctx context.Context, who auth.Principal, req Copy) (Transferred, error) {
	if req.FromNamespace == req.Namespace {
		return Transferred{}, fault.New(fault.Invalid, "copy.onto-itself", req.Namespace)
	}
	rights := auth.RightsOf(who)
	if err := cmp.Or(rights.RequireSome(auth.Config, req.FromNamespace, auth.Read), rights.RequireSome(auth.Config, req.Namespace, auth.Write)); err != nil {
		return Transferred{}, err
	}
	filter := config.Filter{Namespace: req.FromNamespace, Group: req.Group, DataID: req.DataID, Wildcards: true}
	entries, err := e.snapshot(ctx, who, filter)
	if err != nil {
		return Transferred{}, err
	}
	var changes []config.Change
	var manifests []string
	for _, entry := range entries {
		if _, manifest := config.ParseManifest(entry.Content); manifest {
			manifests = append(manifests, entry.Group+"/"+entry.DataID)
			continue
		}
		key := config.Key{Namespace: req.Namespace, Group: entry.Group, DataID: entry.DataID}
		changes = append(changes, config.Change{Key: key, Content: []byte(entry.Content), Meta: entry.Meta})
	}
	if len(changes) == 0 {
		_, err := e.Namespaces.Get(ctx, who, req.FromNamespace, false)
		return Transferred{}, cmp.Or[error](err, config.ErrNothingSelected.With("copy.nothing", req.FromNamespace))
	}
	done, err := e.transfer(ctx, who, changes, cmp.Or(req.Message, "copied from "+req.FromNamespace), Transfer{
		Namespace: req.Namespace, Policy: cmp.Or(req.Policy, config.Skip), ClearAttributes: req.ClearAttributes, Review: req.Review,
	})
	if err == nil {
		done.Sources = keysOf(entries)
		done.Plan.Warnings = append(done.Plan.Warnings, leftOut(e.secretFrom(who, filter))...)
	}
	if err == nil && len(manifests) > 0 {
		done.Plan.Warnings = append(done.Plan.Warnings, message.New("copy.no-manifests", config.NameSome(manifests)))
	}
	return done, err
}
