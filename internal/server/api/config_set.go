package api

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// configSetRoutes are those that move several configs at once.
func (s *Server) configSetRoutes(limits config.Limits) {
	handle(s, Route{
		Pattern: "PUT /config/release", Access: Operate, ID: "put-release", MaxBody: jsonBody(limits.BatchBytes),
		Summary:     "Publish or stage several configs of a group, and their manifest, in one step",
		Description: "`dataId` names the manifest. Files that equal what is served get no new version.",
	}, s.putRelease)
	handle(s, Route{
		Pattern: "GET /config/release", Access: Read, ID: "get-release", Summary: "Read the configs of a release",
		Description: "`dataId` names the manifest. If it does not exist, the answer has all configs of the group.",
	}, func(ctx context.Context, caller auth.Caller, in *ConfigName) (ops.ConfigRelease, error) {
		return s.ops.Configs.Pull(ctx, caller, in.key())
	})
	handleResponse(s, Route{
		Pattern: "GET /configs/export", Access: Filtered, ID: "export-configs", Summary: "Export configs as a zip archive that Nacos can import",
	}, s.exportConfigs)
	handle(s, Route{
		// An archive of files that do not shrink is larger than they are.
		Pattern: "POST /configs/import", Access: Operate, ID: "import-configs", MaxBody: 2 * int64(limits.BatchBytes),
		Summary: "Import a zip archive of configs, all or nothing",
	}, s.importConfigs)
}

type putReleaseInput struct {
	ConfigName
	Source string `query:"source" doc:"Where the files are kept, such as a repository. A release is not changed from another source."`
	Body   struct {
		Edit
		Files     []ops.ConfigFile `json:"files"`
		NoCheck   bool             `json:"noCheck,omitempty" doc:"Do not check the syntax."`
		Prune     bool             `json:"prune,omitempty" doc:"Delete the configs that the last release had and this one lacks."`
		Overwrite bool             `json:"overwrite,omitempty" doc:"Replace configs that were changed outside the release. Otherwise the answer is 409."`
		TakeOver  bool             `json:"takeOver,omitempty" doc:"Go ahead although the release, or one of its configs, is another's. Otherwise the answer is 409."`
	}
}

func (s *Server) putRelease(ctx context.Context, caller auth.Caller, in *putReleaseInput) (ops.ConfigOutcome, error) {
	body, edit := in.Body, in.Body.edit()
	edit.Overwrite = body.Overwrite
	return s.ops.Configs.Release(ctx, caller, ops.ReleaseConfigs{
		ConfigEdit: edit, Manifest: in.key(), Files: body.Files, NoCheck: body.NoCheck, Prune: body.Prune,
		Source: config.Source(in.Source), TakeOver: body.TakeOver,
	})
}

type exportOutput struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

func (s *Server) exportConfigs(ctx context.Context, caller auth.Caller, in *ConfigSelection) (*exportOutput, error) {
	file, err := s.ops.Configs.Export(ctx, caller, ops.ExportConfigs{Filter: in.filter()})
	return &exportOutput{ContentType: "application/zip", Body: file}, err
}

type importConfigsInput struct {
	Namespace string `query:"namespace" default:"public"`
	Policy    string `query:"policy" default:"abort" enum:"abort,skip,overwrite" doc:"What to do if a config exists."`
	RawBody   []byte
}

func (s *Server) importConfigs(ctx context.Context, caller auth.Caller, in *importConfigsInput) (ops.ConfigTransfer, error) {
	return s.ops.Configs.Import(ctx, caller, ops.ImportConfigs{Namespace: in.Namespace, Archive: in.RawBody, Policy: config.Policy(in.Policy)})
}
