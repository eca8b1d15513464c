// Package migrate copies the lasting data of a Nacos, through its API or from its
// MySQL database, into a Rollcall. It never writes to the source.
package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/migrate/ledger"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// Source is where a migration reads configs: FromAPI or FromMySQL.
type Source interface {
	// Host names the source in the history of what is copied.
	Host() string
	Close()
	Namespaces(ctx context.Context) ([]config.Namespace, error)
	Configs(ctx context.Context, also ...string) ([]nacosclient.Entry, error)
	Main(ctx context.Context, e nacosclient.Entry) (*config.Step, error)
	History(ctx context.Context, e nacosclient.Entry, limit int) ([]nacosclient.Row, error)
	Past(ctx context.Context, row nacosclient.Row) (*config.Step, error)

	// describe connects, and says what the source is and what it cannot give.
	describe(ctx context.Context) (name string, gaps []string, err error)
	// grays returns the gray versions. A source that cannot list them asks for
	// tags, each of which comes with its newest change if the history has one.
	grays(ctx context.Context, e nacosclient.Entry, tags map[string]*nacosclient.Row) ([]grayVersion, error)
	// copyRest copies what only this kind of source has.
	copyRest(ctx context.Context, m *migration) error
}

// A grayVersion has only its name if it is unreadable.
type grayVersion struct {
	config.Step
	// unreadable is why the source cannot tell what it serves under that name.
	unreadable error
}

// Twins says which config is copied of a key that exists under both the
// namespace "" and "public". The zero value is Blank, and counts a difference
// between the two as a failure.
type Twins string

// The choices.
const (
	Blank  Twins = "blank"
	Public Twins = "public"
)

// Options say what a migration copies, and where to.
type Options struct {
	From Source
	// To is a Rollcall, with an administrator's credentials.
	To *nacosclient.Client
	// DryRun writes nothing, and reports what would be done.
	DryRun bool
	// Overwrite replaces what was changed or removed in Rollcall, but for passwords.
	Overwrite bool
	// History is how many of each config's past changes are copied.
	History int
	Twins   Twins
	// Progress is told each step, one call at a time. It may be nil.
	Progress func(stage string, done, total int)
}

type migration struct {
	Options
	limits config.Limits
	// earlier is what the ledger had at the start.
	earlier map[ledger.Mark]bool

	mu     sync.Mutex
	report Report
	// brought is what the ledger is to get.
	brought []ledger.Mark
	// grays are the gray versions that were read, without content, for the comparison.
	grays map[config.Key]map[string]string
}

// Run migrates. An error means that it had to stop; the report then has what
// was done so far, and another run goes on from there.
func Run(ctx context.Context, opts Options) (Report, error) {
	m := &migration{Options: opts, grays: map[config.Key]map[string]string{}}
	m.report = Report{DryRun: opts.DryRun, Counts: map[Kind]map[importer.Outcome]int{}, Findings: []Finding{}, Notes: []string{}}
	err := m.run(ctx)
	err = cmp.Or(err, m.writeLedger(ctx))
	m.report.sort()
	return m.report, err
}

func (m *migration) run(ctx context.Context) (err error) {
	target, err := m.To.Server(ctx)
	if err != nil {
		return fmt.Errorf("reach Rollcall: %w", err)
	}
	if !target.Rollcall {
		return fmt.Errorf("the target %s is %s, not Rollcall", m.To.Host(), target.Name)
	}
	here, err := m.standings(ctx)
	if err != nil {
		return err
	}
	if err := m.readLedger(ctx); err != nil {
		return err
	}
	name, gaps, err := m.From.describe(ctx)
	if err != nil {
		return fmt.Errorf("reach the source: %w", err)
	}
	m.report.Source, m.report.Notes = name+" at "+m.From.Host(), append(m.report.Notes, gaps...)
	if err := m.copyNamespaces(ctx); err != nil {
		return err
	}
	if err := m.copyConfigs(ctx, here); err != nil {
		return err
	}
	if err := m.From.copyRest(ctx, m); err != nil || m.DryRun {
		return err
	}
	return m.compare(ctx)
}

// stage does several items at once, and tells of the progress.
func stage[T any](ctx context.Context, m *migration, name string, items []T, do func(context.Context, T) error) error {
	done, n := 0, len(items)
	advance := func(by int) {
		m.mu.Lock()
		defer m.mu.Unlock()
		done += by
		if m.Progress != nil && n > 0 {
			m.Progress(name, done, n)
		}
	}
	advance(0)
	return nacosclient.Each(ctx, n, func(ctx context.Context, i int) error {
		defer advance(1)
		return do(ctx, items[i])
	})
}

// settle records what became of one thing, or that err refused it. It returns
// err only if that would befall all further things too.
func (m *migration) settle(f Finding, err error) error {
	if errors.Is(err, nacosclient.ErrUnreachable) || errors.Is(err, context.Canceled) {
		return err
	}
	if refusal, ok := errors.AsType[*nacosclient.RefusalError](err); ok && refusal.Host == m.To.Host() {
		f.Outcome, f.Detail = importer.Refused, refusal.Text
	} else if err != nil {
		f.Outcome, f.Detail = importer.Refused, err.Error()
	}
	m.record(f)
	return nil
}

func (m *migration) record(f Finding) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.report.add(f)
	if f.belongsInLedger() && !m.earlier[f.mark()] {
		m.brought = append(m.brought, f.mark())
	}
}

// refuse records that one thing cannot be copied.
func (m *migration) refuse(kind Kind, name string, why error) {
	m.record(Finding{Kind: kind, Name: name, Outcome: importer.Refused, Detail: why.Error()})
}

func (m *migration) notef(format string, args ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.report.Notes = append(m.report.Notes, fmt.Sprintf(format, args...))
}

// write makes a change in Rollcall, unless this is a dry run.
func write[In, Out any](ctx context.Context, m *migration, op ops.Operation[In, Out], in In) error {
	if m.DryRun {
		return nil
	}
	_, err := nacosclient.API(ctx, m.To, op, in)
	return err
}

func (m *migration) copyNamespaces(ctx context.Context) error {
	there, err := m.From.Namespaces(ctx)
	if err != nil {
		return fmt.Errorf("list the source's namespaces: %w", err)
	}
	existing, err := m.To.Namespaces(ctx)
	if err != nil {
		return err
	}
	here := map[string]config.Namespace{}
	for _, ns := range existing {
		here[ns.ID] = ns
	}
	return stage(ctx, m, "namespaces", there, func(ctx context.Context, ns config.Namespace) (err error) {
		f := Finding{Kind: Namespace, Name: ns.ID, Outcome: importer.Same}
		switch has, exists := here[ns.ID]; {
		case !exists && m.staysRemoved(f):
			f = f.removed()
		case !exists:
			f.Outcome, err = importer.Copied, write(ctx, m, ops.ImportNamespace, ops.NamespaceImport{Body: ns})
		case has == ns:
		case m.Overwrite:
			f.Outcome, err = importer.Replaced, write(ctx, m, ops.ImportNamespace, ops.NamespaceImport{Body: ns, Replace: true})
		default:
			f.Outcome, f.Detail = importer.Different, "its name or description differs"
		}
		return m.settle(f, err)
	})
}
