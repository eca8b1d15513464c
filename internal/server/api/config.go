package api

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// ConfigName names one config. An input embeds it.
type ConfigName struct {
	Scope
	DataID string `query:"dataId" required:"true"`
}

func (n ConfigName) key() config.Key {
	return config.Key{Namespace: n.Namespace, Group: n.Group, DataID: n.DataID}
}

// ConfigSelection selects configs of one namespace. An input embeds it.
type ConfigSelection struct {
	Namespace string `query:"namespace" default:"public"`
	Group     string `query:"group" doc:"A pattern in which * is any text. All groups if empty."`
	DataID    string `query:"dataId" doc:"A pattern in which * is any text."`
	App       string `query:"app"`
}

func (s ConfigSelection) filter() config.Filter {
	return config.Filter{Namespace: s.Namespace, Group: s.Group, DataID: s.DataID, App: s.App, Wildcards: true}
}

// Edit is what any change of configs may say. A body embeds it.
type Edit struct {
	Message string `json:"message,omitempty" doc:"Why, for the history."`
	Base    *int   `json:"base,omitempty" minimum:"0" doc:"The version that the change started from, 0 for none. If it is no longer current, the answer is 409."`
	Stage   *stage `json:"stage,omitempty" doc:"Start a rollout in place of changing the config for everyone."`
	DryRun  bool   `json:"dryRun,omitempty" doc:"Write nothing, and answer with the differences and whom a rollout would reach."`
}

func (e Edit) edit() ops.ConfigEdit {
	return ops.ConfigEdit{Message: e.Message, Base: e.Base, Stage: e.Stage.plan(), DryRun: e.DryRun}
}

// jsonBody is the size of a body that carries text of that size: JSON writes a
// byte as six at most.
func jsonBody(text int) int64 { return 6*int64(text) + 1<<20 }

func (s *Server) configRoutes() {
	limits := s.limits
	handle(s, Route{Pattern: "GET /configs", Access: Filtered, ID: "list-configs", Summary: "List configs"}, s.listConfigs)
	handle(s, Route{
		Pattern: "GET /config", Access: Read, ID: "get-config", Summary: "Read a config, or one of its versions",
		Description: "Answers with the main version whoever asks, and does not count as a listener's fetch.",
	}, s.getConfig)
	handle(s, Route{
		Pattern: "PUT /config", Access: Operate, ID: "put-config", MaxBody: jsonBody(limits.ContentBytes),
		Summary: "Check the syntax of a config, and publish or stage it",
	}, s.putConfig)
	handleResponse(s, Route{
		Pattern: "DELETE /config", Access: Write, ID: "delete-config", Summary: "Delete a config; its history stays",
	}, s.deleteConfig)
	handle(s, Route{
		Pattern: "GET /config/history", Access: Read, ID: "config-history", Summary: "List a config's versions, newest first",
	}, s.configHistory)
	handle(s, Route{Pattern: "GET /config/diff", Access: Read, ID: "diff-config", Summary: "Compare two versions"}, s.diffConfig)
	handle(s, Route{
		Pattern: "POST /config/restore", Access: Operate, ID: "restore-config", Summary: "Publish an earlier version again",
		Description: "Restoring a manifest restores its whole release.",
	}, s.restoreConfig)
	s.configSetRoutes(limits)
	s.configRolloutRoutes()
	s.configPurgeRoutes()
}

type listConfigsInput struct {
	ConfigSelection
	Contains string `query:"contains" doc:"Text that the content holds."`
	Offset   int    `query:"offset"`
	Limit    int    `query:"limit" doc:"All if 0."`
}

func (s *Server) listConfigs(ctx context.Context, caller auth.Caller, in *listConfigsInput) (ops.ConfigList, error) {
	req := ops.SearchConfigs{Filter: in.filter(), Offset: in.Offset, Limit: in.Limit}
	if in.Contains != "" {
		req.Content = "*" + in.Contains + "*"
	}
	page, err := s.ops.Configs.Search(ctx, caller, req)
	return page.List(), err
}

type getConfigInput struct {
	ConfigName
	Version int `query:"version" minimum:"0" doc:"A number from the history."`
}

func (s *Server) getConfig(ctx context.Context, caller auth.Caller, in *getConfigInput) (config.Document, error) {
	if in.Version != 0 {
		revision, err := s.ops.Configs.Version(ctx, caller, ops.ConfigVersion{Key: in.key(), Number: in.Version})
		return revision.Document, err
	}
	entry, err := s.ops.Configs.Show(ctx, caller, ops.ShowConfig{Key: in.key()})
	return entry.Document, err
}

type putConfigInput struct {
	ConfigName
	Body struct {
		Edit
		Content     string `json:"content"`
		Type        string `json:"type,omitempty" doc:"As before if empty; for a new config, from the ending of its dataId."`
		App         string `json:"app,omitempty"`
		Description string `json:"description,omitempty"`
		NoCheck     bool   `json:"noCheck,omitempty" doc:"Do not check the syntax."`
	}
}

func (s *Server) putConfig(ctx context.Context, caller auth.Caller, in *putConfigInput) (ops.ConfigOutcome, error) {
	body := in.Body
	return s.ops.Configs.Put(ctx, caller, ops.PutConfig{
		ConfigEdit: body.edit(), Key: in.key(), Content: body.Content, NoCheck: body.NoCheck,
		Meta: config.Meta{Type: body.Type, App: body.App, Description: body.Description},
	})
}

type deleteConfigInput struct {
	ConfigName
	Message string `query:"message"`
	Beta    bool   `query:"beta" doc:"Delete only the beta version."`
	Tag     string `query:"tag" doc:"Delete only the version for this tag."`
}

func (s *Server) deleteConfig(ctx context.Context, caller auth.Caller, in *deleteConfigInput) (*struct{}, error) {
	deleted, err := s.ops.Configs.Delete(ctx, caller, ops.DeleteConfig{Key: in.key(), Beta: in.Beta, Tag: in.Tag, Message: in.Message})
	if err == nil && !deleted {
		err = config.ErrNotFound.Withf("there is nothing to delete under %s", in.key())
	}
	return nil, err
}

func (s *Server) configHistory(ctx context.Context, caller auth.Caller, in *ConfigName) ([]config.Version, error) {
	page, err := s.ops.Configs.History(ctx, caller, ops.ConfigHistory{Key: in.key()})
	if err == nil && page.Total == 0 {
		err = config.ErrNotFound.Withf("%s has no history", in.key())
	}
	return page.Versions, err
}

type diffConfigInput struct {
	ConfigName
	From int `query:"from" minimum:"0" doc:"The main version before the other one, unless given."`
	To   int `query:"to" minimum:"0" doc:"The staged version or else the main one, unless given."`
}

func (s *Server) diffConfig(ctx context.Context, caller auth.Caller, in *diffConfigInput) (ops.ConfigDiff, error) {
	return s.ops.Configs.Diff(ctx, caller, ops.DiffConfig{Key: in.key(), From: in.From, To: in.To})
}

type restoreConfigInput struct {
	ConfigName
	Body struct {
		Edit
		Version   int  `json:"version,omitempty" minimum:"0" doc:"May be left out for a deleted config."`
		Overwrite bool `json:"overwrite,omitempty" doc:"For a release: replace configs that were changed outside it."`
	}
}

func (s *Server) restoreConfig(ctx context.Context, caller auth.Caller, in *restoreConfigInput) (ops.ConfigOutcome, error) {
	edit := in.Body.edit()
	edit.Overwrite = in.Body.Overwrite
	return s.ops.Configs.Restore(ctx, caller, ops.RestoreConfig{ConfigEdit: edit, Key: in.key(), Number: in.Body.Version})
}
