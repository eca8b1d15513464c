package ops

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/migrate/ledger"
)

// Migrations lets an administrator's migration know what earlier ones brought.
type Migrations struct {
	gate   auth.Gate
	ledger *ledger.Ledger
}

// NewMigrations returns the operations on a ledger.
func NewMigrations(gate auth.Gate, l *ledger.Ledger) *Migrations {
	return &Migrations{gate: gate, ledger: l}
}

// Marks lists what was brought.
func (m *Migrations) Marks(ctx context.Context, caller auth.Caller) ([]ledger.Mark, error) {
	if _, err := administrator(ctx, m.gate, caller); err != nil {
		return nil, err
	}
	return m.ledger.Marks(ctx)
}

// Mark adds to what was brought. Each of those things has its own record on the timeline.
func (m *Migrations) Mark(ctx context.Context, caller auth.Caller, marks []ledger.Mark) error {
	if _, err := administrator(ctx, m.gate, caller); err != nil {
		return err
	}
	return m.ledger.Add(ctx, marks)
}
