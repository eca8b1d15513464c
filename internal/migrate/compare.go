package migrate

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/migrate/side"
)

// compare lists both sides anew, so it also finds what changed during the run.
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
	for key, standing := range here {
		if standing.Main != nil && standing.Main.Message == side.CopiedFrom(m.From.Host()) {
			m.notef("%s was copied earlier and is gone from the source; it stays in Rollcall", key)
		}
	}
	m.report.Comparison = result
	return nil
}
