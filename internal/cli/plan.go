package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/rollcall-registry/rollcall/internal/plan"
)

// The words for an item's action, in the order of a plan.
var actionWords = []struct {
	action plan.Action
	words  string
}{
	{plan.Delete, "to delete"}, {plan.Replace, "to replace"}, {plan.Conflict, "in conflict"},
	{plan.Create, "to create"}, {plan.Skip, "skipped"}, {plan.Unchanged, "unchanged"},
}

// printDryRun prints a plan, and how to apply it.
func (t *terminal) printDryRun(p *plan.Plan) {
	t.printPlan(p)
	t.printHowToApply(p)
}

func (t *terminal) printHowToApply(p *plan.Plan) {
	if p != nil && p.Appliable() {
		t.printf("to do exactly this, give --plan %s in place of --dry-run", p.ID)
		if len(p.Protected) > 0 {
			t.printf("%s is protected, so that takes a --message and another user's approval", strings.Join(p.Protected, ", "))
		}
	}
}

// printPlan prints the totals, and then the items. Of the unchanged it lists only those with something to say.
func (t *terminal) printPlan(p *plan.Plan) {
	if p == nil {
		t.warnf("the node is of an earlier version, which makes no plans: ask an upgraded one to see the differences")
		return
	}
	var totals []string
	for _, a := range actionWords {
		if n := p.Totals[a.action]; n > 0 {
			totals = append(totals, fmt.Sprint(n, " ", a.words))
		}
	}
	if p.Listeners > 0 {
		totals = append(totals, english.Plural(p.Listeners, "listener gets", "listeners get")+" another version")
	}
	t.printf("%s: %s", strings.TrimSpace("plan "+p.ID), cmp.Or(strings.Join(totals, ", "), "nothing to do"))
	t.printWarnings(p)
	for _, item := range p.Items {
		if item.Action != plan.Unchanged || len(item.Notes)+item.Listeners > 0 {
			t.printItem(item)
		}
	}
}

func (t *terminal) printWarnings(p *plan.Plan) {
	if p == nil { // The node is of an earlier version.
		return
	}
	for _, warning := range p.Warnings {
		t.warnf("warning: %s", warning)
	}
}

func (t *terminal) printItem(item plan.Item) {
	var facts []string
	if item.Gray != "" {
		facts = append(facts, item.Gray)
	}
	if item.Version > 0 {
		version := strings.TrimSuffix(fmt.Sprintf("version %d by %s", item.Version, item.Author), " by ")
		if item.Kind != plan.History {
			version = "now " + version
		}
		facts = append(facts, version)
	}
	if item.Listeners > 0 {
		facts = append(facts, fmt.Sprint(item.Listeners, " listeners"))
	}
	name := item.Name
	if item.Namespace+item.Group != "" {
		name = strings.TrimPrefix(item.Namespace+"/"+item.Group+"/"+name, "/")
	}
	if len(facts) > 0 {
		name += " (" + strings.Join(facts, ", ") + ")"
	}
	t.printf("%-9s %s %s", item.Action, item.Kind, name)
	for _, a := range item.Attributes {
		t.printf("  %s: %q -> %q", a.Name, a.From, a.To)
	}
	for _, key := range item.Keys {
		if key.To == "" {
			t.printf("  key %s vanishes", key.Name)
		} else {
			t.printf("  key %s changes from %s to %s", key.Name, key.From, key.To)
		}
	}
	for _, note := range item.Notes {
		t.printf("  %s", note)
	}
	t.content([]byte(item.Diff))
}
