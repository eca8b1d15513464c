package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// rowsSearched bounds the history that is listed of one config. It is far more
// than is copied, because only the history tells which tags have versions.
const rowsSearched = 2000

func (m *migration) standings(ctx context.Context) (map[config.Key]config.Standing, error) {
	all, err := nacosclient.API(ctx, m.To, ops.ListStandings, ops.None{})
	if err != nil {
		return nil, fmt.Errorf("list Rollcall's configs, which takes an administrator: %w", err)
	}
	m.limits = all.Limits
	byKey := make(map[config.Key]config.Standing, len(all.Configs))
	for _, s := range all.Configs {
		byKey[s.Key] = s
	}
	return byKey, nil
}

// list returns one entry for each key of the source, and the twins that were passed over.
func (m *migration) list(ctx context.Context) (chosen []nacosclient.Entry, twins map[config.Key]nacosclient.Entry, err error) {
	all, err := m.From.Configs(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("list the source's configs: %w", err)
	}
	rank := func(e nacosclient.Entry) int {
		switch {
		case e.MD5 == "":
			return 2
		case e.Blank == (m.Twins == Public):
			return 1
		}
		return 0
	}
	slices.SortFunc(all, func(a, b nacosclient.Entry) int { return cmp.Or(a.Key.Compare(b.Key), rank(a)-rank(b)) })
	twins = map[config.Key]nacosclient.Entry{}
	for i, e := range all {
		if i == 0 || all[i-1].Key != e.Key {
			chosen = append(chosen, e)
		} else if e.MD5 != "" {
			twins[e.Key] = e
		}
	}
	return chosen, twins, nil
}

func (m *migration) copyConfigs(ctx context.Context, here map[config.Key]config.Standing) error {
	entries, twins, err := m.list(ctx)
	if err != nil {
		return err
	}
	return stage(ctx, m, "configs", entries, func(ctx context.Context, e nacosclient.Entry) error {
		spellings := []nacosclient.Entry{e}
		if twin, exists := twins[e.Key]; exists {
			// Nacos 3 writes both, but keeps each change in the history of only one.
			m.reportTwins(e, twin)
			if twin.MD5 == e.MD5 {
				spellings = append(spellings, twin)
			}
		}
		if err := m.copyConfig(ctx, spellings, here[e.Key]); err != nil {
			return m.settle(Finding{Kind: Config, Name: e.Key.String()}, err)
		}
		return nil
	})
}

func (m *migration) reportTwins(chosen, twin nacosclient.Entry) {
	const both = `exists under both "" and "public"`
	switch {
	case chosen.MD5 == twin.MD5:
		m.notef("%s %s, with the same content", chosen.Key, both)
	case m.Twins != "":
		m.notef("%s %s; the one under %q was chosen", chosen.Key, both, chosen.Tenant())
	default:
		m.refuse(Config, chosen.Key.String(), errors.New(both+`, with different content; the one under "public" is left out (choose with --twins)`))
	}
}

// original is a config as the source has it.
type original struct {
	nacosclient.Entry
	main  *config.Step
	grays []config.Step
	// grayNames are those of grays, and of the gray versions that were refused.
	grayNames []string
	// rows are the changes of the main version, newest first.
	rows []nacosclient.Row
}

// history returns the rows of all spellings, newest first.
func (m *migration) history(ctx context.Context, spellings []nacosclient.Entry) (all []nacosclient.Row, err error) {
	for _, e := range spellings {
		rows, err := m.From.History(ctx, e, max(rowsSearched, m.History))
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	slices.SortFunc(all, func(a, b nacosclient.Row) int { return cmp.Or(len(b.ID)-len(a.ID), cmp.Compare(b.ID, a.ID)) }) // IDs are rising numbers.
	return all, nil
}

func (m *migration) read(ctx context.Context, spellings []nacosclient.Entry, here config.Standing) (o original, err error) {
	e := spellings[0]
	o.Entry = e
	if o.main, err = m.From.Main(ctx, e); err != nil {
		return o, err
	}
	rows, err := m.history(ctx, spellings)
	if err != nil {
		return o, err
	}
	if o.main == nil && e.MD5 != "" {
		return o, errors.New("the source lists it but does not give it out; if it was just deleted there, run again")
	}
	tags := map[string]*nacosclient.Row{}
	for _, gray := range here.Grays {
		if gray.Version.Gray == config.TagGray(gray.Rule.Tag) {
			tags[gray.Rule.Tag] = nil
		}
	}
	for _, row := range rows {
		if tag, tagged := strings.CutPrefix(row.Gray, config.TagGray("")); tagged {
			tags[tag] = cmp.Or(tags[tag], &row)
		} else if row.Gray == "" && len(o.rows) < m.History {
			o.rows = append(o.rows, row)
		}
	}
	grays, err := m.From.grays(ctx, e, tags)
	if err != nil {
		return o, err
	}
	digests := map[string]string{}
	for _, gray := range grays {
		if o.main != nil {
			gray.Meta.Type = cmp.Or(gray.Meta.Type, o.main.Meta.Type)
		}
		o.grayNames = append(o.grayNames, gray.Gray)
		if why := cmp.Or(gray.unreadable, o.lostKey(gray.Step), m.limits.ValidateStep(e.Key, gray.Step)); why != nil {
			m.refuse(Gray, grayName(e.Key, gray.Gray), why)
			continue
		}
		o.grays, digests[gray.Gray] = append(o.grays, gray.Step), config.MD5(gray.Content)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.grays[e.Key] = digests
	return o, nil
}

var blocksInHex = regexp.MustCompile(`^(?:[0-9a-f]{32})+$`)

// lostKey refuses the gray version of an encrypted config if it is ciphertext without a data key. Nacos 2.5 with embedded storage keeps none for it.
func (o original) lostKey(gray config.Step) error {
	if o.main != nil && o.main.Meta.EncryptedDataKey != "" && gray.Meta.EncryptedDataKey == "" && blocksInHex.Match(gray.Content) {
		return errors.New("it is encrypted, and the source gives no data key for it, so no client could read it: publish it again")
	}
	return nil
}

func grayName(key config.Key, gray string) string { return key.String() + " (" + gray + ")" }

// A plan is the steps that bring one config over, and what they amount to.
type plan struct {
	steps    []config.Step
	findings []Finding
}

// copyConfig copies the first of spellings, with the history of all.
func (m *migration) copyConfig(ctx context.Context, spellings []nacosclient.Entry, here config.Standing) error {
	e := spellings[0]
	o, err := m.read(ctx, spellings, here)
	if err != nil {
		return err
	}
	if o.main != nil {
		if err := m.limits.ValidateStep(e.Key, *o.main); err != nil {
			return err
		}
	}
	var p plan
	if here.Newest.Number == 0 {
		p, err = m.planFirst(ctx, o)
	} else {
		p, err = m.planAgain(ctx, o, here)
	}
	if err != nil {
		return err
	}
	for i := range p.steps {
		p.steps[i].By.Message = nacosclient.CopiedFrom(m.From.Host())
	}
	if len(p.steps) > 0 && !m.DryRun {
		if err := m.To.Import(ctx, config.Import{Key: e.Key, After: here.Newest.Number, Steps: p.steps}); err != nil {
			return err
		}
	}
	for _, f := range p.findings {
		m.record(f)
	}
	return nil
}

// planFirst copies a config that Rollcall has never had, with its past.
func (m *migration) planFirst(ctx context.Context, o original) (p plan, err error) {
	if p, err = m.replay(ctx, o); err != nil {
		return p, err
	}
	// A deletion comes last, so that gray versions lie dormant as in Nacos.
	at := len(p.steps)
	if o.main != nil {
		p.findings = append(p.findings, Finding{Kind: Config, Name: o.Key.String(), Outcome: importer.Copied})
	} else if at > 0 {
		at--
	}
	p.steps = slices.Insert(p.steps, at, o.grays...)
	for _, gray := range o.grays {
		p.findings = append(p.findings, Finding{Kind: Gray, Name: grayName(o.Key, gray.Gray), Outcome: importer.Copied})
	}
	return p, nil
}

// planAgain brings a config that Rollcall has, or had, up to date. It does so
// unasked only if Rollcall's is a copy that nobody has touched, of a version
// that the source has since left behind.
func (m *migration) planAgain(ctx context.Context, o original, here config.Standing) (p plan, err error) {
	if o.main == nil && len(o.grays) == 0 {
		return p, nil
	}
	p = differences(o, here)
	last := here.Newest
	for _, step := range p.steps { // A bridge's copy of the main version may be newer than an edit of a gray one.
		if has := here.Current(step.Gray); has != nil && !nacosclient.IsCopy(*has) {
			last = *has
		}
	}
	behind := nacosclient.IsCopy(last)
	if behind && !m.Overwrite && o.main != nil && here.Main != nil && here.Main.MD5 != config.MD5(o.main.Content) {
		if behind, err = nacosclient.Held(ctx, m.From.Past, o.rows, here.Main.MD5); err != nil {
			return p, err
		}
	}
	for i, f := range p.findings {
		switch {
		case f.Outcome == importer.Same:
		case behind || m.Overwrite:
			p.findings[i].Detail += "; what Rollcall had stays in its history"
		default:
			p.steps = nil
			p.findings[i].Outcome = importer.Different
			p.findings[i].Detail += fmt.Sprintf("; Rollcall's version %d is by %s", last.Number, cmp.Or(last.User, last.IP, "an unknown author"))
		}
	}
	return p, nil
}

// differences is the plan that would make Rollcall's config equal to the source's.
func differences(o original, here config.Standing) (p plan) {
	add := func(kind Kind, name string, step config.Step, difference string) {
		f := Finding{Kind: kind, Name: name, Outcome: importer.Same}
		if difference != "" {
			f.Outcome, f.Detail, p.steps = importer.Replaced, difference, append(p.steps, step)
		}
		p.findings = append(p.findings, f)
	}
	if o.main != nil {
		add(Config, o.Key.String(), *o.main, mainDifference(*o.main, here.Main))
	}
	for _, gray := range o.grays {
		difference := ""
		if has := here.Gray(gray.Gray); has == nil {
			difference = "Rollcall lacks it"
		} else if has.Version.MD5 != config.MD5(gray.Content) || !slices.Equal(has.Rule.IPs, gray.Rule.IPs) {
			difference = "its content or its addresses differ"
		}
		add(Gray, grayName(o.Key, gray.Gray), gray, difference)
	}
	for _, has := range here.Grays {
		name := has.Version.Gray
		if nacosclient.IsCopy(has.Version) && !slices.Contains(o.grayNames, name) {
			add(Gray, grayName(o.Key, name), config.Step{Delete: true, Gray: name, Rule: has.Rule}, "the source no longer has it")
		}
	}
	return p
}

func mainDifference(want config.Step, has *config.Version) string {
	sorted := func(tags []string) []string { return slices.Sorted(slices.Values(tags)) }
	switch w := want.Meta; {
	case has == nil:
		return "it is deleted in Rollcall"
	case has.MD5 != config.MD5(want.Content):
		return "its content differs"
	case has.Type != config.KnownType(w.Type) || has.App != w.App || has.Description != w.Description || !slices.Equal(sorted(has.Tags), sorted(w.Tags)):
		return "its type, application, description or tags differ"
	}
	return ""
}
