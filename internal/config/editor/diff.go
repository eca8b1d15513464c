package editor

import (
	"context"
	"errors"
	"fmt"

	"github.com/aymanbagabas/go-udiff"

	"github.com/rollcall-registry/rollcall/internal/config"
)

// fillDiffs compares a write with the main versions. A manifest gets no diff,
// which would only repeat the others.
func (e *Editor) fillDiffs(changes []Change, w config.Write) error {
	written := map[string]config.Change{}
	for _, change := range w.Changes {
		written[change.Key.DataID] = change
	}
	for i := range changes {
		change, ok := written[changes[i].DataID]
		if !ok {
			continue
		}
		current, err := e.Store.Read(change.Key, config.Main)
		if err != nil && !errors.Is(err, config.ErrNotFound) {
			return err
		}
		changes[i].Diff = udiff.Unified(versionLabel(change.Key, current.Number), change.Key.DataID+" (new)", current.Content, string(change.Content))
	}
	return nil
}

func versionLabel(key config.Key, number int) string {
	if number == 0 {
		return key.DataID + " (none)"
	}
	return fmt.Sprintf("%s (version %d)", key.DataID, number)
}

// Diff is the difference between two versions, in the unified format.
type Diff struct {
	From int    `json:"from"`
	To   int    `json:"to"`
	Diff string `json:"diff"`
}

// Span names two versions by number.
type Span struct {
	From int `query:"from" minimum:"0" arg:"" optional:"" doc:"Older version. Unless given, the one that the newer replaced."`
	To   int `query:"to" minimum:"0" arg:"" optional:"" doc:"Newer version. Unless given, the staged one or else the current one."`
}

// Diff compares two versions from a config's history.
func (e *Editor) Diff(ctx context.Context, key config.Key, req Span) (Diff, error) {
	e.Store.Sync(ctx)
	to, err := e.Store.Find(key, func(v config.Version) bool {
		return v.Number == req.To || req.To == 0 && (v.Gray == "" || v.Gray == config.Staged)
	})
	if err != nil {
		return Diff{}, err
	}
	from, err := e.Store.Find(key, func(v config.Version) bool {
		return v.Number == req.From || req.From == 0 && v.Number < to.Number && v.Gray == ""
	})
	if first := req.From == 0 && to.Op == config.Created && errors.Is(err, config.ErrNoVersion); err != nil && !first {
		return Diff{}, err
	}
	text := udiff.Unified(versionLabel(key, from.Number), versionLabel(key, to.Number), from.Content, to.Content)
	return Diff{From: from.Number, To: to.Number, Diff: text}, nil
}
