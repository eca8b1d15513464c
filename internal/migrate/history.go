package migrate

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
)

// A change is a row of Nacos's history with the version that it holds.
type change struct {
	nacosclient.Row
	holds config.Step
}

// replay plans the main versions of a config, oldest first, ending with the
// current one or its deletion.
func (m *migration) replay(ctx context.Context, o original) (p plan, err error) {
	changes, err := m.readChanges(ctx, o)
	if err != nil {
		return p, err
	}
	steps := versions(changes, o.main)
	for i, step := range steps {
		if o.main != nil && i == len(steps)-1 {
			p.steps = append(p.steps, step)
			break
		}
		if o.main != nil {
			step.Meta.Type = cmp.Or(step.Meta.Type, o.main.Meta.Type)
		}
		f := Finding{Kind: Past, Name: fmt.Sprintf("%s of %s", o.Key, step.Time.Format("2006-01-02 15:04:05")), Outcome: importer.Copied}
		if invalid := m.limits.ValidateStep(o.Key, step); invalid != nil {
			m.notef("the past version %s is left out: %v", f.Name, invalid)
			continue
		}
		p.steps, p.findings = append(p.steps, step), append(p.findings, f)
	}
	return p, nil
}

// readChanges returns, oldest first, the newest changes that fit beside the
// current versions into one import and into Rollcall's history.
func (m *migration) readChanges(ctx context.Context, o original) (changes []change, err error) {
	room, slots := min(m.limits.BatchBytes, m.limits.HistoryBytes), m.limits.HistoryVersions-len(o.grays)-1
	for _, step := range o.grays {
		room -= step.Size()
	}
	if o.main != nil {
		room -= o.main.Size()
	}
	cut := len(o.rows) > 0 && len(o.rows) == m.History && o.rows[len(o.rows)-1].Op != nacosclient.Inserted
	for _, row := range o.rows {
		past, err := m.From.Past(ctx, row)
		if err != nil {
			return nil, err
		}
		if past == nil {
			continue
		}
		if row.Op != nacosclient.Inserted { // An insert's content is that of the next row.
			room, slots = room-past.Size(), slots-1
		}
		if row.Op == nacosclient.Deleted {
			slots--
		}
		if room < 0 || slots < 0 {
			cut = true
			break
		}
		changes = append(changes, change{row, *past})
	}
	if cut {
		m.notef("%s has a longer history than its last %d changes, which are copied", o.Key, len(changes))
	}
	slices.Reverse(changes)
	return changes, nil
}

// versions turns Nacos's history, in which an update or a deletion holds the
// content from before it, into the versions that were served. current may be nil.
func versions(changes []change, current *config.Step) (steps []config.Step) {
	// maker is the change that wrote the content which the next one holds.
	var maker *change
	made := func(step config.Step) config.Step {
		if maker != nil {
			step.By, step.Time = maker.By, maker.Time
		}
		return step
	}
	for _, c := range changes {
		// An insert's own content counts only if no later row repeats it.
		if maker != nil && maker.Op == nacosclient.Inserted && (c.Op == nacosclient.Inserted || !bytes.Equal(maker.holds.Content, c.holds.Content)) {
			steps, maker = append(steps, made(maker.holds)), nil
		}
		if c.Op != nacosclient.Inserted {
			c.holds.Time = c.Time // It is no younger than that, if its maker is forgotten.
			steps = append(steps, made(c.holds))
		}
		maker = &c
		if c.Op == nacosclient.Deleted {
			steps, maker = append(steps, made(config.Step{Delete: true})), nil
		}
	}
	if maker != nil && maker.Op == nacosclient.Inserted && (current == nil || !bytes.Equal(maker.holds.Content, current.Content)) {
		steps, maker = append(steps, made(maker.holds)), nil
	}
	if current != nil {
		return append(steps, made(*current))
	}
	// The source lacks the config, also if its history does not say why.
	if len(steps) > 0 && !steps[len(steps)-1].Delete {
		steps = append(steps, config.Step{Delete: true})
	}
	return steps
}
