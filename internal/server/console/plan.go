package console

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-registry/rollcall/internal/plan"
)

const (
	// shownDiffs is how many items of a plan get their differences shown.
	shownDiffs = 50
	// shownHarmless is how many created or unchanged items are named. All others always are.
	shownHarmless = 200
)

// A shownPlan is a plan laid out for the template "plan".
type shownPlan struct {
	*plan.Plan
	Sections []planSection
	// HasSecrets offers to show or to mask them. Unmasked says that they are shown.
	HasSecrets, Unmasked bool
	MoreClients          int
}

// A planSection has the items of one action: the first with their diffs, and the rest as rows.
type planSection struct {
	Action      plan.Action
	Total, More int
	Cards       []planCard
	Rows        []plan.Item
	// Folded keeps a long list of harmless items out of the way.
	Folded bool
}

type planCard struct {
	plan.Item
	Lines diff
}

// layOut gives the diffs to the most destructive items, and each of them a share of the rows.
func (c *call) layOut(p *plan.Plan) *shownPlan {
	if p == nil {
		return nil
	}
	shown := &shownPlan{Plan: p, Unmasked: c.checked("showSecrets")}
	shown.HasSecrets = shown.Unmasked || slices.ContainsFunc(p.Items, func(i plan.Item) bool { return strings.Contains(i.Diff, "******") })
	shown.MoreClients = p.Listeners - len(p.Clients)
	cards, rows := 0, maxDiffRows
	for _, item := range p.Items {
		if item.Diff != "" {
			cards = min(cards+1, shownDiffs)
		}
	}
	for rest := p.Items; len(rest) > 0; {
		action := rest[0].Action
		section := planSection{Action: action, Total: p.Totals[action]}
		items := rest[:section.Total]
		rest = rest[section.Total:]
		harmless := action == plan.Create || action == plan.Unchanged
		if harmless {
			items, section.More = head(items, shownHarmless), max(0, len(items)-shownHarmless)
			section.Folded = action == plan.Unchanged || section.Total > shownDiffs
		}
		for _, item := range items {
			if item.Diff == "" || cards == 0 {
				section.Rows = append(section.Rows, item)
				continue
			}
			lines := parseDiff(item.Diff, rows/cards)
			cards, rows = cards-1, rows-len(lines.Rows)
			section.Cards = append(section.Cards, planCard{Item: item, Lines: lines})
		}
		shown.Sections = append(shown.Sections, section)
	}
	return shown
}

// Conflicts counts the items that keep the change from being applied.
func (p *shownPlan) Conflicts() int { return p.Totals[plan.Conflict] }

// Tone is the colour of the section's action.
func (s planSection) Tone() string {
	return map[plan.Action]string{
		plan.Delete: "bad", plan.Conflict: "bad", plan.Replace: "warn", plan.Create: "good", plan.Skip: "info", plan.Unchanged: "plain",
	}[s.Action]
}

// withTotals adds the totals of a plan to the key of a message, as flash reads them.
func withTotals(key string, p *plan.Plan) string {
	for i := 0; i < len(p.Items); i += p.Totals[p.Items[i].Action] {
		key += fmt.Sprintf("&%s=%d", p.Items[i].Action, p.Totals[p.Items[i].Action])
	}
	return key
}

// flash words the message with which a change ended.
func (c *call) flash(cookie string) string {
	key, totals, _ := strings.Cut(cookie, "&")
	words := c.texts[c.lang].Language
	var counts []string
	for total := range strings.SplitSeq(totals, "&") {
		action, number, _ := strings.Cut(total, "=")
		if n, err := strconv.ParseInt(number, 10, 64); err == nil && words["total."+action] != "" {
			counts = append(counts, c.t("total."+action, humanize.Comma(n)))
		}
	}
	return strings.TrimSpace(words[key] + " " + strings.Join(counts, " · "))
}

// dryRun asks an operation for its plan.
func (c *call) dryRun() plan.Review {
	return plan.Review{DryRun: true, ShowSecrets: c.checked("showSecrets")}
}

// asPlanned asks an operation to do what the plan in the posted form showed.
func (c *call) asPlanned() plan.Review { return plan.Review{Plan: c.r.PostFormValue("plan")} }
