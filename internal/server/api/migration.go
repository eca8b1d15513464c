package api

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/migrate/ledger"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// migrationRoutes are what `rollcall migrate` and `rollcall bridge` need beyond Nacos's API.
func (s *Server) migrationRoutes() {
	limits := s.limits
	handle(s, Route{
		Pattern: "GET /migration/configs", Access: Admin, ID: "config-standings",
		Summary: "List the current versions of all configs, deleted ones too, without content",
	}, func(ctx context.Context, caller auth.Caller, _ *struct{}) (ops.ConfigStandings, error) {
		return s.ops.Configs.Standings(ctx, caller)
	})
	handleChange(s, Route{
		Pattern: "POST /migration/configs", Access: Admin, ID: "import-versions", MaxBody: 2 * int64(max(limits.BatchBytes, limits.ContentBytes)),
		Summary:     "Add versions from another server to a config, with their authors and times",
		Description: "`after` is the number of the config's newest version, or 0. If that has changed, the answer is 409.",
	}, func(ctx context.Context, caller auth.Caller, in *struct{ Body config.Import }) error {
		return s.ops.Configs.ImportVersions(ctx, caller, in.Body)
	})
	handle(s, Route{
		Pattern: "GET /migration/services", Access: Admin, ID: "list-registrations", Summary: "List every registration of every service",
	}, func(ctx context.Context, caller auth.Caller, _ *struct{}) ([]ops.RegisteredService, error) {
		return s.ops.Naming.Registrations(ctx, caller)
	})
	handle(s, Route{
		Pattern: "POST /migration/services", Access: Admin, ID: "import-service", MaxBody: 32 << 20,
		Summary: "Add a service's settings, persistent instances and edits from another server",
	}, func(ctx context.Context, caller auth.Caller, in *struct{ Body ops.ImportedService }) ([]ops.ImportedPart, error) {
		return s.ops.Naming.ImportService(ctx, caller, in.Body)
	})
	handle(s, Route{
		Pattern: "POST /migration/users", Access: Admin, ID: "import-user", Summary: "Add a user by password hash, unless there is one of that name",
		Description: "A user of Nacos's LDAP login, or one with a well-known password, is added without a password. The answer is then no-password.",
	}, func(ctx context.Context, caller auth.Caller, in *struct{ Body ops.ImportedUser }) (ops.ImportOutcome, error) {
		return s.ops.Access.ImportUser(ctx, caller, in.Body)
	})
	handle(s, Route{
		Pattern: "GET /migration/ledger", Access: Admin, ID: "list-migrated", Summary: "List the marks of what migrations have brought",
	}, func(ctx context.Context, caller auth.Caller, _ *struct{}) ([]ledger.Mark, error) {
		return s.ops.Migrations.Marks(ctx, caller)
	})
	handleChange(s, Route{
		Pattern: "POST /migration/ledger", Access: Admin, ID: "mark-migrated", Summary: "Add marks of what a migration has brought",
	}, func(ctx context.Context, caller auth.Caller, in *struct{ Body []ledger.Mark }) error {
		return s.ops.Migrations.Mark(ctx, caller, in.Body)
	})
}
