package migrate

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/migrate/ledger"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (f Finding) mark() ledger.Mark { return ledger.MarkOf(string(f.Kind), f.Name) }

// belongsInLedger reports whether Rollcall has the source's thing, and would keep no trace of its removal.
func (f Finding) belongsInLedger() bool {
	return f.Outcome != importer.Different && f.Outcome != importer.Refused && f.Kind != Config && f.Kind != Gray && f.Kind != Past
}

func (m *migration) readLedger(ctx context.Context) error {
	marks, err := nacosclient.API(ctx, m.To, ops.ListMigrated, ops.None{})
	if err != nil {
		return fmt.Errorf("read what earlier runs copied, which takes a Rollcall of this command's version: %w", err)
	}
	m.earlier = make(map[ledger.Mark]bool, len(marks))
	for _, mark := range marks {
		m.earlier[mark] = true
	}
	return nil
}

// writeLedger also runs after an interruption, since what was copied stays.
func (m *migration) writeLedger(ctx context.Context) error {
	for batch := range slices.Chunk(m.brought, ledger.MaxBatch) {
		if err := write(context.WithoutCancel(ctx), m, ops.MarkMigrated, ops.Body(batch)); err != nil {
			return fmt.Errorf("note what was copied: %w", err)
		}
	}
	return nil
}

// staysRemoved reports whether a thing that Rollcall lacks was there after an
// earlier run and is not to be copied again.
func (m *migration) staysRemoved(f Finding) bool { return !m.Overwrite && m.earlier[f.mark()] }

// removed is the finding for such a thing.
func (f Finding) removed() Finding {
	f.Outcome, f.Detail = importer.Different, "it was removed in Rollcall after an earlier run"
	return f
}

// dropRemoved takes the parts that stay removed out of a service.
func (m *migration) dropRemoved(ctx context.Context, in *importer.ImportedService) error {
	if m.Overwrite || len(m.earlier) == 0 {
		return nil
	}
	trial := *in
	trial.DryRun = true
	parts, err := nacosclient.API(ctx, m.To, ops.ImportService, ops.Body(trial))
	for _, part := range parts {
		f := partFinding(in.Key, part)
		if part.Outcome != importer.Copied || !m.staysRemoved(f) {
			continue
		}
		m.record(f.removed())
		switch {
		case Kind(part.Kind) != Settings:
			in.Instances = slices.DeleteFunc(in.Instances, func(i importer.Registration) bool { return i.String() == part.Name })
		case part.Name != "":
			delete(in.Clusters, part.Name)
		default:
			in.Values = nil
		}
	}
	return err
}
