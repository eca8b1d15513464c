package planner

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/parallel"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/syntax"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

const (
	// diffBytes bounds the diffs of a plan. The first is given whatever its size.
	diffBytes = 4 << 20
	// comparedBytes bounds the content that is read for one plan: a whole batch, and several times that in its way.
	comparedBytes = 256 << 20
	// share is how many items one core compares at a time.
	share = 32
)

// compareContents adds keys and diffs. The items come in the order of their harm, so the harmless go without.
func (d *description) compareContents(showSecrets bool) {
	var todo []*plan.Item
	read := 0
	for i := range d.plan.Items {
		item := &d.plan.Items[i]
		s, shown := d.subjectOf(item)
		if !shown || orNone(s.from).SHA256 == orNone(s.to).SHA256 {
			continue
		}
		read += orNone(s.from).Size + orNone(s.to).Size
		if read > comparedBytes {
			item.Notes = append(item.Notes, message.New("plan.not-compared"))
			continue
		}
		todo = append(todo, item)
	}
	room := diffRoom{left: diffBytes}
	for batch := range slices.Chunk(todo, share*runtime.GOMAXPROCS(0)) {
		for i, found := range d.compareAll(batch, room.openTo(batch[0]), showSecrets) {
			d.plan.Warnings = append(d.plan.Warnings, found.warnings...)
			if !found.noDiff {
				room.give(batch[i], found.diff)
			}
		}
	}
	if room.omitted > 0 {
		d.warn("plan.diffs-left-out", room.omitted)
	}
	d.warnOfFetched()
}

// diffRoom is what a plan has left for diffs.
type diffRoom struct {
	left, omitted int
	// starved is the action of the first item that went without. No item with a milder one gets a diff.
	starved plan.Action
}

func (r *diffRoom) openTo(item *plan.Item) bool {
	return r.left >= 1<<10 && (r.starved == "" || r.starved == item.Action)
}

func (r *diffRoom) give(item *plan.Item, diff string) {
	if r.openTo(item) && (len(diff) <= r.left || r.left == diffBytes) {
		item.Diff, r.left = diff, r.left-len(diff)
		return
	}
	item.Notes, r.starved = append(item.Notes, message.New("plan.diff-left-out")), cmp.Or(r.starved, item.Action)
	r.omitted++
}

// A comparison is what compare finds besides an item's keys and notes.
type comparison struct {
	diff     string
	noDiff   bool
	warnings []message.Message
}

// compareAll shares the items out among the cores, since parsing is most of what a large plan costs.
func (d *description) compareAll(items []*plan.Item, withDiff, showSecrets bool) []comparison {
	shares := slices.Collect(slices.Chunk(items, share))
	return slices.Concat(parallel.Map(shares, func(some []*plan.Item) (found []comparison) {
		for _, item := range some {
			found = append(found, d.compare(item, withDiff, showSecrets))
		}
		return found
	})...)
}

func (d *description) compare(item *plan.Item, withDiff, showSecrets bool) (found comparison) {
	s, _ := d.subjectOf(item)
	if !withDiff && (s.from == nil || s.to == nil) && cmp.Or(s.to, s.from).Type != "json" {
		return found
	}
	before, after := d.text(s.from, item.Name), d.text(s.to, item.Name)
	if s.to != nil && item.Action != plan.Delete {
		after.Label = item.Name + " (new)"
	}
	if s.from != nil && before.Content == "" || s.to != nil && after.Content == "" { // The history has dropped it since.
		item.Notes = append(item.Notes, message.New("plan.diff-left-out"))
		return comparison{noDiff: true}
	}
	last, was := config.ParseManifest(before.Content)
	next, is := config.ParseManifest(after.Content)
	is = is && string(next.Text()) == after.Content // Or content could pose as a manifest, to be approved unseen.
	if (was || s.from == nil) && (is || s.to == nil) {
		return d.compareManifests(item, s, last, next)
	}
	kind := KindOf(s.from, s.to)
	if s.from != nil && s.to != nil {
		item.Keys = syntax.ChangedKeys(kind, before.Content, after.Content)
	}
	if withDiff {
		found.diff = syntax.Diff(kind, before, after, showSecrets)
	}
	return found
}

func (d *description) text(v *config.Version, dataID string) syntax.Text {
	if v == nil {
		return syntax.Text{Label: Label(dataID, 0)}
	}
	return syntax.Text{Label: Label(dataID, v.Number), Content: d.Content(v)}
}

// Label names one side of a diff. The number is 0 for a version that does not exist.
func Label(dataID string, number int) string {
	if number == 0 {
		return dataID + " (none)"
	}
	return fmt.Sprintf("%s (version %d)", dataID, number)
}

// KindOf returns the type by which two versions are compared, of which one may be nil.
// SDKs store most configs as "text", so that type says less than the name does.
func KindOf(from, to *config.Version) string {
	from, to = orNone(from), orNone(to)
	for _, kind := range []string{to.Type, from.Type} {
		if syntax.Knows(kind) {
			return kind
		}
	}
	return config.TypeOf(cmp.Or(to.DataID, from.DataID))
}

// compareManifests names the members that come and go, in place of a diff of their digests.
func (d *description) compareManifests(item *plan.Item, s subject, last, next config.Manifest) comparison {
	found := comparison{noDiff: true}
	if added := lacking(next, last); len(added) > 0 {
		item.Notes = append(item.Notes, message.New("plan.members-added", config.NameSome(added)))
	}
	dropped := lacking(last, next)
	if len(dropped) > 0 {
		item.Notes = append(item.Notes, message.New("plan.members-dropped", config.NameSome(dropped)))
	}
	staying := slices.DeleteFunc(dropped, func(dataID string) bool { return !d.ServedAfter(s.Before.Sibling(dataID)) })
	if len(staying) > 0 && s.Withheld == nil && (item.Action != plan.Delete || item.Gray == "") {
		found.warnings = append(found.warnings, message.New("plan.members-stay", item.Name, config.NameSome(staying)))
	}
	return found
}

// lacking returns the members of one manifest that another has not.
func lacking(one, other config.Manifest) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(one.Configs)), func(dataID string) bool {
		_, listed := other.Configs[dataID]
		return listed
	})
}

// warnOfFetched says that a rollout will stop by itself for a key that vanishes or changes its type.
func (d *description) warnOfFetched() {
	begins := slices.ContainsFunc(d.Rollouts, func(r config.Rollout) bool { return r.Plan.SettleForFetched && d.Before[r.Subject].Phase == "" })
	if begins && slices.ContainsFunc(d.plan.Items, func(item plan.Item) bool { return len(item.Keys) > 0 }) {
		d.warn("plan.will-pause")
	}
}
