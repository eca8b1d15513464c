package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/migrate"
	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
)

type migrateCmd struct {
	betweenServers
	DryRun    bool   `help:"Write nothing, and report what would be done."`
	Overwrite bool   `help:"Replace what differs in Rollcall, but for passwords. A config's old content stays in its history."`
	History   uint16 `default:"100" placeholder:"N" help:"How many past changes of each config are copied (default: ${default})."`
	Twins     string `enum:",blank,public" default:"" placeholder:"blank|public" help:"Which to copy of a config that differs between the namespaces \"\" and \"public\"."`
}

func (*migrateCmd) Help() string {
	return "--from is Nacos's URL, or its database as mysql://USER@HOST:3306/NAME with the password in " + fromPassword +
		". Only the database has users, and only Nacos itself has services, so a whole migration is one run with each. The source is only read, and running again is safe."
}

func (c *migrateCmd) source() (migrate.Source, error) {
	if address := strings.TrimPrefix(c.From, "jdbc:"); strings.HasPrefix(address, "mysql://") {
		password, roots, err := c.sourceLogin()
		if err != nil {
			return nil, err
		}
		return migrate.FromMySQL(address, c.FromUsername, password, roots)
	}
	client, err := c.nacos(0)
	return migrate.FromAPI(client), err
}

func (c *migrateCmd) Run(ctx context.Context, t *terminal) error {
	from, err := c.source()
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := c.rollcall(0)
	if err != nil {
		return err
	}
	defer to.Close()
	_, screen := terminalOf(t.err)
	bar := &progressBar{t: t, screen: screen, drawn: time.Now()}
	report, err := migrate.Run(ctx, migrate.Options{
		From: from, To: to, DryRun: c.DryRun, Overwrite: c.Overwrite, History: int(c.History), Twins: migrate.Twins(c.Twins), Progress: bar.show,
	})
	bar.end()
	switch {
	case report.Source == "":
	case c.JSON:
		t.json(report)
	default:
		printMigration(t, report)
	}
	switch {
	case err != nil:
		return c.hintAtLogin(err)
	case report.Left() > 0:
		return fmt.Errorf("not everything was copied: %d left (--overwrite replaces what differs)", report.Left())
	case report.Comparison != nil && len(report.Comparison.Mismatches) > 0:
		return errors.New("the source or Rollcall changed during the run: run again")
	}
	return nil
}

func printMigration(t *terminal, r migrate.Report) {
	t.printf("From %s.", r.Source)
	if r.DryRun {
		t.printf("This is a dry run: nothing was written.")
	}
	var counts, findings, mismatches [][]any
	for _, kind := range migrate.Kinds() {
		if n := r.Counts[kind]; n != nil {
			counts = append(counts, []any{kind, n[importer.Copied], n[importer.Same], n[importer.Replaced], n[importer.Different], n[importer.Refused]})
		}
	}
	for _, f := range r.Findings {
		findings = append(findings, []any{f.Outcome, f.Kind, f.Name, f.Detail})
	}
	t.section("KIND\tCOPIED\tSAME\tREPLACED\tDIFFERENT\tREFUSED", counts)
	t.section("OUTCOME\tKIND\tNAME\tWHY", findings)
	t.printf("")
	for _, note := range r.Notes {
		t.printf("Note: %s.", note)
	}
	if c := r.Comparison; c != nil {
		for _, m := range c.Mismatches {
			mismatches = append(mismatches, []any{m.Name, m.Source, m.Rollcall})
		}
		t.section("CONFIG\tMD5 AT THE SOURCE\tMD5 IN ROLLCALL", mismatches)
		t.printf("\nCompared %d md5s: %d equal, %d not.", c.Compared, c.Compared-len(c.Mismatches), len(c.Mismatches))
	}
}

// A progressBar redraws one line of a screen. Into a log it writes a line now and then.
type progressBar struct {
	t          *terminal
	screen     bool
	drawn      time.Time
	unfinished bool
}

func (b *progressBar) show(stage string, done, total int) {
	const width = 30
	pause, start := 10*time.Second, ""
	if b.screen {
		pause, start = 100*time.Millisecond, "\r"
	}
	if done < total && time.Since(b.drawn) < pause {
		return
	}
	b.drawn, b.unfinished = time.Now(), true
	fmt.Fprintf(b.t.err, "%s%-11s [%-*s] %d/%d", start, stage, width, strings.Repeat("#", width*done/total), done, total)
	if done == total || !b.screen {
		b.end()
	}
}

func (b *progressBar) end() {
	if b.unfinished {
		fmt.Fprintln(b.t.err)
	}
	b.unfinished = false
}
