package ops

import (
	"cmp"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/migrate/ledger"
)

// These operations are what `rollcall migrate` and `rollcall bridge` need beyond Nacos's API.

// ConfigStandings are all configs, deleted ones too, and the limits on an import.
type ConfigStandings struct {
	Configs []config.Standing `json:"configs"`
	Limits  config.Limits     `json:"limits"`
}

// ListStandings tells where every config stands. It is never stale.
var ListStandings = declare(Spec{
	Access: Admin, Route: "GET /migration/configs", ID: "config-standings",
	Summary: "List the current versions of all configs, deleted ones too, without content",
}, func(c call, _ None) (ConfigStandings, error) {
	if !c.Configs.Sync(c) {
		return ConfigStandings{}, config.ErrOutOfTouch.With("migration.out-of-touch")
	}
	all, err := c.Configs.Standings()
	return ConfigStandings{Configs: all, Limits: c.Configs.Limits()}, err
})

// ImportVersions takes an administrator, since the history will name other authors and times.
var ImportVersions = declareChange(Spec{
	Access: Admin, Route: "POST /migration/configs", ID: "import-versions",
	Summary:     "Add versions from another server to a config, with their authors and times",
	Description: "`after` is the number of the config's newest version, or 0. If that has changed, the answer is 409.",
	MaxBody:     func(l config.Limits) int64 { return 2 * int64(max(l.BatchBytes, l.ContentBytes)) },
}, func(c call, in WithBody[config.Import]) error {
	_, err := c.Configs.Import(c, in.Body)
	return err
})

// ListRegistrations lists every service, as it would move to another server.
var ListRegistrations = declare(Spec{
	Access: Admin, needsRegistry: true, Route: "GET /migration/services", ID: "list-registrations", Summary: "List every registration of every service",
}, func(c call, _ None) ([]importer.RegisteredService, error) {
	return importer.Registrations(c.Naming), nil
})

// ImportService adds what a service lacks here.
var ImportService = declare(Spec{
	Access: Admin, needsRegistry: true, Route: "POST /migration/services", ID: "import-service",
	Summary: "Add a service's settings, persistent instances and edits from another server",
	MaxBody: func(config.Limits) int64 { return 32 << 20 },
}, func(c call, in WithBody[importer.ImportedService]) (_ []importer.ImportedPart, err error) {
	service, limits := in.Body, c.Naming.Limits
	service.Key, err = service.Key.Clean()
	if err := cmp.Or(err, limits.CheckBatch(len(service.Instances)+len(service.Clusters))); err != nil {
		return nil, err
	}
	return importer.Service(c, c.Naming, importer.Limits{MetadataBytes: limits.MetadataBytes, CheckValues: limits.CheckValues}, service)
})

// ImportUser adds a user of another server.
var ImportUser = declare(Spec{
	Access: Admin, Route: "POST /migration/users", ID: "import-user", Summary: "Add a user by password hash, unless there is one of that name",
	Description: "A user of Nacos's LDAP login, or one with a well-known password, is added without a password. The answer is then no-password.",
}, func(c call, in WithBody[importer.ImportedUser]) (importer.Outcome, error) {
	if err := auth.RequirePerson(c.who); err != nil {
		return "", err
	}
	return importer.User(c.accessChange(), c.Users, in.Body)
})

// ListMigrated lets a migration know what earlier ones brought.
var ListMigrated = declare(Spec{
	Access: Admin, Route: "GET /migration/ledger", ID: "list-migrated", Summary: "List the marks of what migrations have brought",
}, func(c call, _ None) ([]ledger.Mark, error) { return c.Ledger.Marks(c) })

// MarkMigrated adds to what was brought. Each of those things has its own record on the timeline.
var MarkMigrated = declareChange(Spec{
	Access: Admin, Route: "POST /migration/ledger", ID: "mark-migrated", Summary: "Add marks of what a migration has brought",
}, func(c call, in WithBody[[]ledger.Mark]) error { return c.Ledger.Add(c, in.Body) })
