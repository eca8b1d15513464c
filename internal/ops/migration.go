package ops

import (
	"context"
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// ImportOutcome is what became, or would become, of one thing from another server.
type ImportOutcome string

// The outcomes.
const (
	Copied    ImportOutcome = "copied"    // It was missing here.
	Same      ImportOutcome = "same"      // It was here already.
	Replaced  ImportOutcome = "replaced"  // Something different was here, and gave way.
	Different ImportOutcome = "different" // Something different is here, and stays.
	Refused   ImportOutcome = "refused"   // Rollcall cannot hold it.
	// NoPassword means that a user is here without the password, which was well known or a placeholder.
	NoPassword ImportOutcome = "no-password"
)

// ConfigStandings are all configs, deleted ones too, and the limits on an import.
type ConfigStandings struct {
	Configs []config.Standing `json:"configs"`
	Limits  config.Limits     `json:"limits"`
}

// Standings tells an administrator where every config stands. It is never stale.
func (c *Configs) Standings(ctx context.Context, caller auth.Caller) (ConfigStandings, error) {
	if _, err := administrator(ctx, c.gate, caller); err != nil {
		return ConfigStandings{}, err
	}
	if !c.store.Sync(ctx) {
		return ConfigStandings{}, errStaleConfigs()
	}
	all, err := c.store.Standings()
	return ConfigStandings{Configs: all, Limits: c.Limits()}, err
}

// ImportVersions adds versions that were made on another server to a config. It
// takes an administrator, since the history will name other authors and times.
func (c *Configs) ImportVersions(ctx context.Context, caller auth.Caller, in config.Import) error {
	who, err := administrator(ctx, c.gate, caller)
	if err != nil {
		return err
	}
	result, err := c.importer.Import(durable.By(ctx, who.Name(), caller.IP), in)
	c.count(result.Served())
	return err
}

// ImportedUser is a user of another server.
type ImportedUser struct {
	Name         string `json:"name"`
	PasswordHash string `json:"passwordHash" doc:"A bcrypt hash, as Nacos stores it."`
	DryRun       bool   `json:"dryRun,omitempty"`
}

// ImportUser adds a user unless there is one of that name. It never changes a
// password that was chosen here.
func (a *Users) ImportUser(ctx context.Context, caller auth.Caller, u ImportedUser) (ImportOutcome, error) {
	who, err := administrator(ctx, a.gate, caller)
	if err != nil {
		return "", err
	}
	plan, err := a.users.PlanImport(ctx, u.Name, u.PasswordHash)
	if err != nil {
		return "", err
	}
	outcome, password := importOutcome(plan), "with its password"
	if plan.Write == nil || u.DryRun {
		return outcome, nil
	}
	if plan.NoPassword {
		password = "without its password, which is well known or a placeholder"
	}
	if err := plan.Write(accessChange(ctx, who, caller, "user-created", fmt.Sprintf("user %q was imported %s", u.Name, password))); err != nil {
		return "", err
	}
	return outcome, nil
}

func importOutcome(plan auth.Import) ImportOutcome {
	switch {
	case plan.Differs:
		return Different
	case plan.NoPassword:
		return NoPassword
	case plan.Write == nil:
		return Same
	case plan.Exists:
		return Replaced
	}
	return Copied
}
