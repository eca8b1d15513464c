package editor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/planner"
	"github.com/rollcall-registry/rollcall/internal/config/syntax"
)

// Diff is the difference between two versions, in the unified format.
type Diff struct {
	From int    `json:"from"`
	To   int    `json:"to"`
	Diff string `json:"diff"`
	// Shown are the configs of whose content it shows something.
	Shown []config.Key `json:"-"`
}

// Span names two versions by number.
type Span struct {
	From        int  `query:"from" minimum:"0" arg:"" optional:"" doc:"Older version. Unless given, the one that the newer replaced."`
	To          int  `query:"to" minimum:"0" arg:"" optional:"" doc:"Newer version. Unless given, the staged one or else the current one."`
	ShowSecrets bool `query:"showSecrets" doc:"Do not mask passwords, secrets and tokens."`
}

// Diff compares two versions from a config's history. For a manifest it compares the configs of the two releases.
func (e *Editor) Diff(ctx context.Context, who auth.Principal, key config.Key, req Span) (Diff, error) {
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
	if err := cmp.Or(from.Require(who), to.Require(who)); err != nil {
		return Diff{}, err
	}
	diff := Diff{From: from.Number, To: to.Number, Shown: []config.Key{key}}
	last, was := config.ParseManifest(from.Content)
	if next, is := config.ParseManifest(to.Content); is && (was || from.Content == "") {
		err = e.diffReleases(&diff, who, key, last, next, req.ShowSecrets)
	} else {
		diff.Diff = unified(key, from, to, req.ShowSecrets)
	}
	return diff, err
}

func unified(key config.Key, from, to config.Document, showSecrets bool) string {
	text := func(doc config.Document) syntax.Text {
		return syntax.Text{Label: planner.Label(key.DataID, doc.Number), Content: doc.Content}
	}
	return syntax.Diff(planner.KindOf(&from.Version, &to.Version), text(from), text(to), showSecrets)
}

// diffReleases compares each member that differs. Of one that the caller may not read,
// or that the history has lost, it compares the digests, which the manifests show anyway.
func (e *Editor) diffReleases(diff *Diff, who auth.Principal, key config.Key, last, next config.Manifest, showSecrets bool) error {
	members := map[string]config.Digest{}
	maps.Copy(members, last.Configs)
	maps.Copy(members, next.Configs)
	var text strings.Builder
	read := 0
	for _, dataID := range slices.Sorted(maps.Keys(members)) {
		if last.Configs[dataID] == next.Configs[dataID] {
			continue
		}
		member := key.Sibling(dataID)
		from, noFrom := e.asListed(who, member, last)
		to, noTo := e.asListed(who, member, next)
		err := cmp.Or(noFrom, noTo)
		if err != nil && !errors.Is(err, config.ErrNoVersion) {
			return err
		}
		read += from.Size + to.Size
		if read > 2*e.Store.Limits().BatchBytes {
			return e.Store.Limits().CheckBatch(1, read)
		}
		if err != nil || !who.Can(auth.Read, member.Resource()) {
			digest := func(m config.Manifest) syntax.Text {
				return syntax.Text{Label: dataID + " (digest)", Content: "sha256 " + m.Configs[dataID].SHA256 + "\n"}
			}
			text.WriteString(syntax.Diff("", digest(last), digest(next), true))
		} else {
			text.WriteString(unified(member, from, to, showSecrets))
			diff.Shown = append(diff.Shown, member)
		}
	}
	diff.Diff = text.String()
	return nil
}
