package console

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/plan"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// export sends the ticked configs, or else a whole namespace.
func (c *call) export() error {
	filter := config.Filter{Namespace: c.configKey().Namespace, IDs: c.selectedIDs()}
	if len(filter.IDs) == 0 && !c.may.ReadIn(auth.Config, filter.Namespace) {
		return c.may.rights.RequireSome(auth.Config, filter.Namespace, auth.Read)
	}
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
	return c.transfer("done.imported", func(review plan.Review) (editor.Transferred, error) {
		req.Review = review
		return do(c, ops.ImportConfigs, req)
	})
}

func (c *call) cloneForm() error {
	entries, err := c.selected()
	return c.pageToCreate(err, auth.Config, "clone", c.t("transfer.clone-title", len(entries)), view{"Entries": entries})
}

func (c *call) clone() error {
	req := ops.ConfigClone{Transfer: editor.Transfer{Namespace: c.param("to"), Policy: c.policy()}}
	for _, id := range c.selectedIDs() {
		req.Items = append(req.Items, editor.CloneItem{ID: id, Group: c.param(fmt.Sprint("group-", id)), DataID: c.param(fmt.Sprint("dataId-", id))})
	}
	return c.transfer("done.cloned", func(review plan.Review) (editor.Transferred, error) {
		req.Review = review
		return do(c, ops.CloneConfigs, req)
	})
}

// transfer shows what an import or a clone would write, and writes it once that is approved.
func (c *call) transfer(message string, run func(review plan.Review) (editor.Transferred, error)) error {
	tried, err := run(plan.Review{DryRun: true})
	if err != nil {
		return err
	}
	r := c.reviewTransfer(tried)
	if !c.approved(r) {
		return c.showReview(r)
	}
	_, err = run(plan.Review{Plan: tried.Plan.ID})
	if !errors.Is(err, plan.ErrStale) {
		return c.done(err, message, c.link("/configs", "ns", c.param("to")))
	}
	if tried, err = run(plan.Review{DryRun: true}); err != nil { // Someone got in between.
		return err
	}
	return c.showReview(c.reviewTransfer(tried))
}

func (c *call) reviewTransfer(tried editor.Transferred) *review {
	r := newReview()
	r.dependsOn(tried.Plan.ID)
	for _, item := range tried.Plan.Items {
		r.add(reviewedChange{Name: item.Name, Op: config.Updated}, item.Diff)
	}
	r.Blocked = !tried.Plan.Changes() || len(tried.Conflicts) > 0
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
