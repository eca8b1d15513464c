package console

import (
	"cmp"
	"fmt"
	"net/http"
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
	file, err := do(c, ops.PackConfigs, editor.Export{Filter: filter})
	if err != nil {
		return err
	}
	c.download("configs-"+time.Now().UTC().Format("20060102-150405")+".zip", nil)
	if err := file.Write(c.w); err != nil {
		panic(http.ErrAbortHandler) // The browser must not take half an archive for a whole one.
	}
	return nil
}

func (c *call) destination() editor.Transfer {
	return editor.Transfer{Namespace: c.param("to"), Policy: config.Policy(c.param("policy")), ClearAttributes: c.checked("clear"), Message: c.param("message")}
}

func (c *call) importConfigs() error {
	uploaded, err := c.uploads("archive")
	if err != nil {
		return err
	}
	if len(uploaded) != 1 {
		return c.errorf(fault.Invalid, "error.no-file")
	}
	req := ops.ConfigImport{Transfer: c.destination(), RawBody: []byte(uploaded[0].Content)}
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
	req := ops.ConfigClone{Transfer: c.destination()}
	for _, id := range c.selectedIDs() {
		req.Items = append(req.Items, editor.CloneItem{ID: id, Group: c.param(fmt.Sprint("group-", id)), DataID: c.param(fmt.Sprint("dataId-", id))})
	}
	return c.transfer("done.cloned", func(review plan.Review) (editor.Transferred, error) {
		req.Review = review
		return do(c, ops.CloneConfigs, req)
	})
}

// transfer reviews an import or a clone, and ends with the totals of what it did.
func (c *call) transfer(message string, run func(plan.Review) (editor.Transferred, error)) error {
	r := &review{Back: c.link("/configs", "ns", c.param("to"))}
	return c.reviewed(r, func(review plan.Review) (*plan.Plan, error) {
		done, err := run(review)
		return done.Plan, err
	}, func(p *plan.Plan) error { return c.done(nil, withTotals(message, p), r.Back) })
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
		"Left": left, "Right": right, "From": from, "To": to, "Diff": c.diffOf(from.Document, to.Document),
	})
}
