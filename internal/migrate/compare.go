package migrate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
)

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
