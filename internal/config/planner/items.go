package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// An entry is an item, and the versions between which its readers change.
type entry struct {
	plan.Item
	from, to *config.Version
}

// entries describes what becomes of each version of one config.
func entries(c config.Transition, withheld plan.Action, inRollout bool) (all []entry) {
	if v := c.Withheld; v != nil {
		return []entry{newEntry(c, withheld, v.Gray, c.Before.Current(v.Gray), v)}
	}
	if from, to := c.Before.Main, c.After.Main; orNone(from).ID != orNone(to).ID {
		all = append(all, newEntry(c, actionOf(from, to), "", from, to))
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(c.Before.GrayNames(), c.After.GrayNames()...)))) {
		if name != config.Staged {
			all = append(all, grayEntries(c, name)...)
		} else if inRollout {
			all = append(all, stagedEntries(c)...)
		}
	}
	if main := c.Before.Main; len(all) == 0 && main != nil {
		all = append(all, newEntry(c, plan.Unchanged, "", main, main))
	}
	return all
}

func grayEntries(c config.Transition, name string) []entry {
	from, to := c.Before.Current(name), c.After.Current(name)
	before, after := cmp.Or(c.Before.Gray(name), &config.Gray{}), cmp.Or(c.After.Gray(name), &config.Gray{})
	if orNone(from).ID == orNone(to).ID && before.Dormant == after.Dormant {
		return nil
	}
	e := newEntry(c, actionOf(from, to), name, from, to)
	if to != nil {
		e.Attributes = slices.Concat(e.Attributes, audienceChanges(before.Rule, after.Rule),
			differing(plan.Change{Name: "served", From: strconv.FormatBool(!before.Dormant), To: strconv.FormatBool(!after.Dormant)}))
	} else {
		e.Notes = append(e.Notes, fallback(c.After.Main))
	}
	return []entry{e}
}

// stagedEntries describes a staged version, which stands in for the main one.
func stagedEntries(c config.Transition) (all []entry) {
	before, after := c.Before.Gray(config.Staged), c.After.Gray(config.Staged)
	switch {
	case after == nil && before.Version.ID == orNone(c.After.Main).ID: // The item of the main version has its promotion.
		return nil
	case after == nil:
		e := newEntry(c, plan.Delete, config.Staged, &before.Version, c.After.Main)
		e.Notes = append(e.Notes, fallback(c.After.Main))
		return []entry{e}
	case before == nil || before.Version.ID != after.Version.ID:
		return []entry{newEntry(c, actionOf(c.Before.Main, &after.Version), config.Staged, c.Before.Main, &after.Version)}
	}
	action := plan.Unchanged
	if len(audienceChanges(before.Rule, after.Rule)) > 0 {
		action = actionOf(c.Before.Main, &after.Version)
	}
	return []entry{newEntry(c, action, config.Staged, c.Before.Main, &after.Version)}
}

// fallback says what the readers of a gray version get without it.
func fallback(main *config.Version) message.Message {
	if main == nil {
		return message.New("plan.vanishes")
	}
	return message.New("plan.back-to-main", main.Number)
}

func actionOf(from, to *config.Version) plan.Action {
	switch {
	case from == nil:
		return plan.Create
	case to == nil:
		return plan.Delete
	}
	return plan.Replace
}

func newEntry(c config.Transition, action plan.Action, gray string, from, to *config.Version) entry {
	key, old := c.Before.Key, orNone(from)
	e := entry{from: from, to: to, Item: plan.Item{
		Action: action, Kind: plan.Config, Namespace: key.Namespace, Group: key.Group, Name: key.DataID, Gray: gray,
		Version: old.Number, Author: cmp.Or(old.User, old.IP), Written: old.Time, Basis: c.Before.State(),
	}}
	if to != nil {
		e.Attributes = attributeChanges(old, to)
		meta := to.Meta
		meta.EncryptedDataKey = dataKey(to)
		e.Basis += fmt.Sprintf(" %s %#v %q", to.SHA256, meta, to.Source)
	}
	return e
}

func attributeChanges(from, to *config.Version) []plan.Change {
	return differing(
		plan.Change{Name: "type", From: from.Type, To: to.Type},
		plan.Change{Name: "app", From: from.App, To: to.App},
		plan.Change{Name: "description", From: from.Description, To: to.Description},
		plan.Change{Name: "tags", From: list(from.Tags), To: list(to.Tags)},
		plan.Change{Name: "use", From: from.Use, To: to.Use},
		plan.Change{Name: "effect", From: from.Effect, To: to.Effect},
		plan.Change{Name: "schema", From: from.Schema, To: to.Schema},
		plan.Change{Name: "dataKey", From: dataKey(from), To: dataKey(to)},
		plan.Change{Name: "secret", From: unlessZero(from.Secret), To: unlessZero(to.Secret)},
		plan.Change{Name: "source", From: string(from.Source), To: string(to.Source)},
	)
}

// list joins words, and quotes those that would otherwise read as two or as none.
func list(words []string) string {
	words = slices.Clone(words)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, `,"`) {
			words[i] = strconv.Quote(word)
		}
	}
	return strings.Join(words, ", ")
}

// audienceChanges leaves out the cut, which follows the listeners of the moment.
func audienceChanges(from, to config.Rule) []plan.Change {
	return differing(
		plan.Change{Name: "percent", From: unlessZero(from.Percent), To: unlessZero(to.Percent)},
		plan.Change{Name: "ips", From: list(from.IPs), To: list(to.IPs)},
		plan.Change{Name: "labels", From: list(from.LabelWords()), To: list(to.LabelWords())},
		plan.Change{Name: "tag", From: from.Tag, To: to.Tag},
	)
}

// rolloutItem describes the move of a rollout. from is zero for one that begins.
func rolloutItem(from, to config.Rollout) plan.Item {
	key := to.Subject
	item := plan.Item{
		Action: plan.Replace, Kind: plan.Rollout, Namespace: key.Namespace, Group: key.Group, Name: key.DataID,
		Version: from.Number, Basis: fmt.Sprint(from.Revision, " ", to.Plan.CheckURL),
	}
	switch {
	case from.Phase == "":
		item.Action = plan.Create
	case to.Phase == config.Aborted:
		item.Action = plan.Delete
	}
	before, after := from.Plan.Redacted(), to.Plan.Redacted()
	item.Attributes = slices.Concat(
		differing(plan.Change{Name: "phase", From: string(from.Phase), To: string(to.Phase)}),
		audienceChanges(before.Rule, after.Rule),
		differing(
			plan.Change{Name: "steps", From: strings.Trim(fmt.Sprint(before.Steps), "[]"), To: strings.Trim(fmt.Sprint(after.Steps), "[]")},
			plan.Change{Name: "window", From: unlessZero(before.Window), To: unlessZero(after.Window)},
			plan.Change{Name: "soak", From: unlessZero(before.Soak), To: unlessZero(after.Soak)},
			plan.Change{Name: "checkUrl", From: before.CheckURL, To: after.CheckURL},
			plan.Change{Name: "settleForFetched", From: unlessZero(before.SettleForFetched), To: unlessZero(after.SettleForFetched)},
		))
	return item
}

func unlessZero[T int | bool | time.Duration](value T) string {
	if value == *new(T) {
		return ""
	}
	return fmt.Sprint(value)
}

func differing(changes ...plan.Change) (different []plan.Change) {
	for _, c := range changes {
		if c.From != c.To {
			different = append(different, c)
		}
	}
	return different
}
