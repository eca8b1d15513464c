// Package importer is the server's part of a migration. It takes users and services
// from another server, and says what became of each.
package importer

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
)

// Outcome is what became, or would become, of one thing from another server.
type Outcome string

// The outcomes.
const (
	Copied    Outcome = "copied"    // It was missing here.
	Same      Outcome = "same"      // It was here already.
	Replaced  Outcome = "replaced"  // Something different was here, and gave way.
	Different Outcome = "different" // Something different is here, and stays.
	Refused   Outcome = "refused"   // Rollcall cannot hold it.
	// NoPassword means that a user is here without the password, which was well known or a placeholder.
	NoPassword Outcome = "no-password"
)

// ImportedUser is a user of another server.
type ImportedUser struct {
	Name         string `json:"name"`
	PasswordHash string `json:"passwordHash" doc:"A bcrypt hash, as Nacos stores it."`
	DryRun       bool   `json:"dryRun,omitempty"`
}

// User adds a user unless there is one of that name. It never changes a password
// that was chosen here.
func User(ctx context.Context, users *auth.Service, u ImportedUser) (Outcome, error) {
	plan, err := users.PlanImport(ctx, u.Name, u.PasswordHash)
	if err == nil && plan.Write != nil && !u.DryRun {
		err = plan.Write(ctx)
	}
	switch {
	case err != nil:
		return "", err
	case plan.Differs:
		return Different, nil
	case plan.NoPassword:
		return NoPassword, nil
	case plan.Write == nil:
		return Same, nil
	case plan.Exists:
		return Replaced, nil
	}
	return Copied, nil
}
