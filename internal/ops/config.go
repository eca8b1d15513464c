package ops

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// ConfigLimits returns the limits in force, for protocols that bound what they read.
func (o *Ops) ConfigLimits() config.Limits { return o.domain.Configs.Limits() }

// A request about one config embeds a config.Key or a ConfigName.
type aboutConfig interface{ ConfigKey() config.Key }

// onConfig declares an operation on one config. As in Nacos, a bad name is refused before
// a missing right. Only applications get the exceptions of observe mode. Reading a secret config takes
// the right to that. An operation that gives out versions checks each again: it may be past, or newer than this check.
func onConfig[In aboutConfig, Out any](spec Spec, run func(call, In) (Out, error)) Operation[In, Out] {
	action, right := auth.Write, auth.Principal.Operate
	if spec.Access == Read {
		action = auth.Read
	}
	if spec.ForApplications {
		right = auth.Principal.Require
	}
	return declare(spec, func(c call, in In) (out Out, err error) {
		if err := in.ConfigKey().Validate(); err != nil {
			return out, err
		}
		if err := right(c.who, action, in.ConfigKey().Resource()); err != nil {
			return out, err
		}
		if action == auth.Read {
			if err := c.Configs.RequireSecret(c.who, in.ConfigKey()); err != nil {
				return out, err
			}
		}
		return run(c, in)
	})
}

// ConfigName names one config.
type ConfigName struct {
	Scope
	DataID string `query:"dataId" required:"true" arg:"" name:"dataId" doc:"Name of the config."`
}

// NameConfig returns the name of the config with a key.
func NameConfig(key config.Key) ConfigName {
	return ConfigName{Scope{Namespace: key.Namespace, Group: key.Group}, key.DataID}
}

// ConfigKey returns the key of the config.
func (n ConfigName) ConfigKey() config.Key {
	return config.Key{Namespace: n.Namespace, Group: n.Group, DataID: n.DataID}
}

// Publication is a config as an SDK writes it: its syntax is not checked.
type Publication struct {
	config.Key
	Content string
	// Meta replaces what is stored, except that an empty App or Tags is kept.
	// An unknown type becomes "text".
	Meta config.Meta
	// IfMD5, unless empty, must be the stored md5, else the error is
	// config.ErrChanged. A config that does not exist is created regardless.
	IfMD5 string
	// BetaIPs, or else Tag, write a gray version and leave the main one alone.
	BetaIPs []string
	Tag     string
	// User is the name that the caller gives. A login's name goes before it.
	User string
}

// PublishConfig writes a new version.
var PublishConfig = onConfig(Spec{Access: Write, ForApplications: true}, func(c call, in Publication) (config.Version, error) {
	if in.IfMD5 != "" { // The answer would confirm a guess.
		c.Configs.Sync(c)
		if err := c.Configs.RequireSecret(c.who, in.Key); err != nil {
			return config.Version{}, err
		}
	}
	change := config.Change{
		Key: in.Key, Content: []byte(in.Content), Meta: in.Meta, Keep: config.KeepOwner, IfMD5: in.IfMD5, Rule: config.Rule{IPs: in.BetaIPs},
	}.ForGray(len(in.BetaIPs) > 0, in.Tag)
	result, err := c.Configs.Write(c.Context, config.Write{
		Changes: []config.Change{change}, Supersede: true, By: config.Author{User: in.User}, FromApplication: true,
	})
	if err != nil {
		return config.Version{}, err
	}
	return result.Written[0], nil
})

// ConfigFetch asks for a config as an application does.
type ConfigFetch struct {
	config.Key
	// Tag is the tag that the caller carries, if any.
	Tag string
	// OnlyTag answers config.ErrNotFound, not the main version, if Tag has none.
	OnlyTag bool
}

// FetchConfig returns the version that is meant for the caller, or config.ErrNotFound.
var FetchConfig = onConfig(Spec{Access: Read, ForApplications: true}, func(c call, in ConfigFetch) (*config.Served, error) {
	served, err := c.Listeners.Fetch(c.Context, c.caller.ConnID, c.who.Name(), in.Key, c.configReader(in.Tag), in.OnlyTag)
	if refusal := served.Require(c.who); refusal != nil {
		return nil, refusal
	}
	return served, err
})

func (c call) configReader(tag string) config.Reader {
	return config.Reader{Identity: config.Identity{IP: c.caller.IP, App: c.caller.App, Labels: c.caller.Labels}, Tag: tag}
}

// ConfigDeletion names the main version of a config, or its beta or tagged one.
type ConfigDeletion struct {
	ConfigName
	Message string `query:"message" short:"m" doc:"Why, for the history."`
	Beta    bool   `query:"beta" xor:"gray" doc:"Delete only the beta version."`
	Tag     string `query:"tag" xor:"gray" doc:"Delete only the version for this tag."`
}

func (d ConfigDeletion) write() config.Write {
	change := config.Change{Key: d.ConfigKey(), Delete: true}.ForGray(d.Beta, d.Tag)
	return config.Write{Changes: []config.Change{change}, Supersede: true, By: config.Author{Message: d.Message}}
}

// RemoveConfig takes a version out of service, and reports whether there was one. The history stays.
var RemoveConfig = onConfig(Spec{Access: Write, ForApplications: true}, func(c call, in ConfigDeletion) (bool, error) {
	result, err := c.Configs.Write(c.Context, in.write())
	return len(result.Written) > 0, err
})

// ConfigRemoval is a deletion by an operator.
type ConfigRemoval struct {
	ConfigDeletion
	plan.Review
}

// DeleteConfig is RemoveConfig for operators, who get its plan, and are told if there was nothing.
var DeleteConfig = onConfig(Spec{
	Access: Operate, Route: "DELETE /config", ID: "delete-config", Summary: "Delete a config; its history stays",
}, func(c call, in ConfigRemoval) (Planned, error) {
	p, err := c.Editor.Delete(c, c.who, in.write(), in.Review)
	return planned(in.Review, p), err
})

// ListConfigVersions lists the versions that are kept and not secret from the caller, newest first, also of a deleted config.
var ListConfigVersions = onConfig(Spec{Access: Read}, func(c call, key config.Key) ([]config.Version, error) {
	c.Configs.Sync(c)
	history, err := c.Configs.History(key)
	return slices.DeleteFunc(history, func(v config.Version) bool { return !config.Reveals(c.who, &v) }), err
})

// ConfigHistory is ListConfigVersions, but fails if there are none.
var ConfigHistory = declare(Spec{
	Access: Read, Route: "GET /config/history", ID: "config-history", Summary: "List a config's versions, newest first",
}, func(c call, in ConfigName) ([]config.Version, error) {
	history, err := ListConfigVersions.run(c, in.ConfigKey())
	if err == nil && len(history) == 0 {
		return nil, config.ErrNotFound.With("config.no-history", in.ConfigKey())
	}
	return history, err
})

// ConfigVersion names a version by its ID or by its Number.
type ConfigVersion struct {
	config.Key
	ID     uint64
	Number int
}

// GetConfigVersion returns one version from the history, and the one that it replaced.
var GetConfigVersion = onConfig(Spec{Access: Read}, func(c call, in ConfigVersion) (config.Revision, error) {
	c.Configs.Sync(c)
	revision, err := c.Configs.Revision(in.Key, in.ID, in.Number)
	if err := cmp.Or(err, revision.Require(c.who)); err != nil {
		return config.Revision{}, err
	}
	if revision.Before != nil && !config.Reveals(c.who, &revision.Before.Version) {
		revision.Before = nil
	}
	return revision, nil
})

// ConfigSpan names two versions of a config.
type ConfigSpan struct {
	ConfigName
	editor.Span
}

// DiffConfig compares two versions.
var DiffConfig = onConfig(Spec{
	Access: Read, Route: "GET /config/diff", ID: "diff-config", Summary: "Compare two versions",
	Description: "Values that look like credentials are masked unless `showSecrets` is set. For a manifest, the configs of the two releases are compared.",
}, func(c call, in ConfigSpan) (editor.Diff, error) {
	return c.Editor.Diff(c, c.who, in.ConfigKey(), in.Span)
})

// ConfigPurge names one version, one config, or all deleted ones of a namespace.
type ConfigPurge struct {
	Scope
	DataID  string `query:"dataId" arg:"" optional:"" name:"dataId" doc:"Name of the config."`
	Version int    `query:"version" minimum:"0" arg:"" optional:"" doc:"Only this version. Unless given, all that are not served."`
	Deleted bool   `query:"deleted" doc:"In place of a name: all deleted configs of the namespace, in every group."`
	Message string `query:"message" short:"m" doc:"Why, for whoever must approve it in a protected namespace."`
	plan.Review
}

// Waits implements Waiter.
func (ConfigPurge) Waits() time.Duration { return cluster.WipeWait }

// PurgeConfigs takes an administrator, since the history says who changed what.
var PurgeConfigs = declare(Spec{
	Access: Admin, Route: "DELETE /config/history", ID: "purge-config", Summary: "Erase a version or a history for good, also from the files",
	Description: "The versions that are served stay. It works on a disk that is too full for other writes.",
}, func(c call, in ConfigPurge) (config.Purged, error) {
	purged, err := c.Configs.Purge(c, config.Purge{
		Key: ConfigName{in.Scope, in.DataID}.ConfigKey(), Version: in.Version, Deleted: in.Deleted, Message: in.Message, Review: in.Review,
	})
	if err == nil && !in.DryRun {
		purged.Pending = c.AwaitWipe(c)
	}
	return purged, err
})
