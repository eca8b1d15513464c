package console

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// export sends the ticked configs, or else a whole namespace.
func (c *call) export() error {
	filter := config.Filter{Namespace: c.configKey().Namespace, IDs: c.selectedIDs()}
	file, err := do(c, ops.ArchiveConfigs, editor.Export{Filter: filter})
	if err == nil {
		c.download("configs-"+time.Now().UTC().Format("20060102-150405")+".zip", file)
	}
	return err
}

func (c *call) policy() config.Policy {
	return config.Policy(cmp.Or(c.param("policy"), string(config.Abort)))
}

func (c *call) importConfigs() error {
	uploaded, err := c.uploads("archive")
	if err != nil {
		return err
	}
	if len(uploaded) != 1 {
		return c.errorf(fault.Invalid, "error.no-file")
	}
	req := ops.ConfigImport{Transfer: editor.Transfer{Namespace: c.param("to"), Policy: c.policy()}, RawBody: []byte(uploaded[0].Content)}
	return c.transfer("done.imported", func(dryRun bool, shown []editor.Preview) (editor.Transferred, error) {
		req.DryRun, req.Shown = dryRun, shown
		return do(c, ops.ImportConfigs, req)
	})
}

func (c *call) cloneForm() error {
	entries, err := c.selected()
	return c.pageWithNamespaces(err, "clone", c.t("transfer.clone-title", len(entries)), view{"Entries": entries})
}

func (c *call) clone() error {
	req := ops.ConfigClone{Transfer: editor.Transfer{Namespace: c.param("to"), Policy: c.policy()}}
	for _, id := range c.selectedIDs() {
		req.Items = append(req.Items, editor.CloneItem{ID: id, Group: c.param(fmt.Sprint("group-", id)), DataID: c.param(fmt.Sprint("dataId-", id))})
	}
	return c.transfer("done.cloned", func(dryRun bool, shown []editor.Preview) (editor.Transferred, error) {
		req.DryRun, req.Shown = dryRun, shown
		return do(c, ops.CloneConfigs, req)
	})
}

// transfer shows what an import or a clone would write, and writes it once that is approved.
func (c *call) transfer(message string, run func(dryRun bool, shown []editor.Preview) (editor.Transferred, error)) error {
	tried, err := run(true, nil)
	if err != nil {
		return err
	}
	r := c.reviewTransfer(tried)
	if !c.approved(r) {
		return c.showReview(r)
	}
	_, err = run(false, tried.Preview)
	if !errors.Is(err, config.ErrChanged) && !errors.Is(err, config.ErrRolloutActive) {
		return c.done(err, message, c.link("/configs", "ns", c.param("to")))
	}
	if tried, err = run(true, nil); err != nil { // Someone got in between.
		return err
	}
	return c.showReview(c.reviewTransfer(tried))
}

func (c *call) reviewTransfer(tried editor.Transferred) *review {
	r, existing, staged := newReview(), 0, false
	r.dependsOn(c.param("to"), c.policy())
	for _, p := range tried.Preview {
		op := config.Created
		if p.Existing.Number != 0 {
			op, existing = config.Updated, existing+1
		}
		if op == config.Updated && c.policy() == config.Skip {
			r.Unchanged++
			continue
		}
		staged = staged || p.Staged != 0
		r.dependsOn(p.Existing.Number, p.Staged)
		r.add(reviewedChange{Name: p.Key.String(), Op: op, Replaces: p.Existing.Version}, udiff.Unified("", "", p.Existing.Content, p.Content))
	}
	r.Blocked = len(r.Changes) == 0
	if existing > 0 && c.policy() == config.Abort {
		r.Blocked, r.Notes = true, append(r.Notes, c.t("transfer.blocked", existing))
	}
	if staged {
		r.Notes = append(r.Notes, c.t("config.ends-rollout"))
	}
	for _, ignored := range head(tried.Ignored, shownItems) {
		r.Notes = append(r.Notes, c.t("transfer.ignored", ignored.Name, ignored.Reason))
	}
	for _, lost := range head(tried.Lost, shownItems) {
		r.Notes = append(r.Notes, c.t("transfer.lost", lost.Name, lost.Reason))
	}
	if more := max(0, len(tried.Ignored)-shownItems) + max(0, len(tried.Lost)-shownItems); more > 0 {
		r.Notes = append(r.Notes, c.t("list.more", more))
	}
	return r
}

func (c *call) compare() error {
	q := config.Comparing{Window: c.window("page"), Left: cmp.Or(c.param("ns"), config.DefaultNamespace), Right: c.param("to"), Text: c.param("q")}
	var comparison config.Comparison
	var err error
	if q.Right != "" {
		comparison, err = do(c, ops.CompareConfigs, q)
	}
	return c.pageWithNamespaces(err, "compare", c.t("compare.title"), view{"Compared": q, "List": comparison, "Pager": c.pager("page", comparison.Total)})
}

func (c *call) compareOne() error {
	left, right := c.configKey(), c.configKey()
	right.Namespace = c.param("to")
	from, noLeft := c.current(left)
	to, noRight := c.current(right)
	return c.page(cmp.Or(noLeft, noRight), "compare-one", left.DataID, view{
		"Left": left, "Right": right, "From": from, "To": to, "Diff": diffOf(from.Content, to.Content, maxDiffRows),
	})
}
