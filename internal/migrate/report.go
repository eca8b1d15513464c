package migrate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
)

// Kind is a kind of thing that is migrated.
type Kind string

// The kinds. Those of a service are spelt as in importer.ImportedPart.
const (
	Namespace  Kind = "namespace"
	Config     Kind = "config"
	Gray       Kind = "gray version"
	Past       Kind = "past version"
	Settings   Kind = "settings"
	Instance   Kind = "instance"
	Edit       Kind = "edit"
	User       Kind = "user"
	Password   Kind = "password"
	Member     Kind = "role member"
	Permission Kind = "permission"
)

// Kinds lists the kinds in the order in which they are copied.
func Kinds() []Kind {
	return []Kind{Namespace, Config, Gray, Past, Settings, Instance, Edit, User, Password, Member, Permission}
}

// Finding is what became of one thing.
type Finding struct {
	Kind    Kind             `json:"kind"`
	Name    string           `json:"name"`
	Outcome importer.Outcome `json:"outcome"`
	Detail  string           `json:"detail,omitempty"`
}

// Report is what a migration did or, in a dry run, would do.
type Report struct {
	Source string                            `json:"source"`
	DryRun bool                              `json:"dryRun"`
	Counts map[Kind]map[importer.Outcome]int `json:"counts"`
	// Findings name all that was replaced, differs or was refused.
	Findings []Finding `json:"findings"`
	// Notes say what the source cannot give, and what else an operator should know.
	Notes []string `json:"notes"`
	// Comparison is nil in a dry run, and if the migration had to stop.
	Comparison *Comparison `json:"comparison,omitempty"`
}

// Comparison sets the md5s of the source, listed anew, against Rollcall's.
type Comparison struct {
	Compared   int        `json:"compared"`
	Mismatches []Mismatch `json:"mismatches"`
}

// Mismatch is a version whose md5s differ. That of Rollcall is empty if it lacks it.
type Mismatch struct {
	Name     string `json:"name"`
	Source   string `json:"source"`
	Rollcall string `json:"rollcall"`
}

// Left counts the things that were not carried.
func (r Report) Left() (n int) {
	for _, counts := range r.Counts {
		n += counts[importer.Different] + counts[importer.Refused]
	}
	return n
}

func (r *Report) add(f Finding) {
	if r.Counts[f.Kind] == nil {
		r.Counts[f.Kind] = map[importer.Outcome]int{}
	}
	r.Counts[f.Kind][f.Outcome]++
	if f.Outcome != importer.Copied && f.Outcome != importer.Same {
		r.Findings = append(r.Findings, f)
	}
}

func (r *Report) sort() {
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(slices.Index(Kinds(), a.Kind)-slices.Index(Kinds(), b.Kind), cmp.Compare(a.Name, b.Name))
	})
	slices.Sort(r.Notes)
}

// compare lists both servers anew, so it also finds what changed during the run.
func (m *migration) compare(ctx context.Context) error {
	entries, _, err := m.list(ctx)
	if err != nil {
		return err
	}
	here, err := m.standings(ctx)
	if err != nil {
		return err
	}
	result := &Comparison{Mismatches: []Mismatch{}}
	check := func(name, want string, has *config.Version) {
		result.Compared++
		if got := cmp.Or(has, &config.Version{}).MD5; got != want {
			result.Mismatches = append(result.Mismatches, Mismatch{Name: name, Source: want, Rollcall: got})
		}
	}
	for _, e := range entries {
		standing := here[e.Key]
		if e.MD5 != "" {
			check(e.Key.String(), e.MD5, standing.Main)
			delete(here, e.Key)
		}
		for _, name := range slices.Sorted(maps.Keys(m.grays[e.Key])) {
			check(grayName(e.Key, name), m.grays[e.Key][name], standing.Current(name))
		}
	}
	m.noteOrphans(here)
	m.report.Comparison = result
	return nil
}

// noteOrphans tells of earlier copies among configs that the source lacks.
func (m *migration) noteOrphans(configs map[config.Key]config.Standing) {
	const named = 20
	var keys []string
	for key, standing := range configs {
		if standing.Main != nil && standing.Main.Message == nacosclient.CopiedFrom(m.From.Host()) {
			keys = append(keys, key.String())
		}
	}
	slices.Sort(keys)
	if len(keys) > 0 {
		m.notef("configs that were copied earlier and are gone from the source stay in Rollcall; there are %d, first %s", len(keys), strings.Join(keys[:min(named, len(keys))], ", "))
	}
}
