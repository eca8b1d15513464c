package console

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

func (c *call) postedNamespace() config.Namespace {
	return config.Namespace{ID: c.param("ns"), Name: c.param("name"), Description: c.param("description")}
}

// namespaceChoices offers the listed namespaces, those that are in use without
// being listed, and those that the request names, if the user has a right there.
func (c *call) namespaceChoices(inUse ...string) (choices []option, err error) {
	listed, err := do(c, ops.ListNamespaces, ops.None{})
	offered := map[string]bool{"": true}
	for _, ns := range listed {
		label := ns.Name
		if ns.Name != ns.ID {
			label = fmt.Sprintf("%s (%s)", ns.Name, ns.ID)
		}
		choices, offered[ns.ID] = append(choices, option{Value: ns.ID, Label: label}), true
	}
	for _, id := range append(inUse, c.param("ns"), c.param("to")) {
		if !offered[id] && (c.me.Admin || c.may.rights.Concern(id)) {
			choices, offered[id] = append(choices, option{Value: id, Label: id}), true
		}
	}
	return choices, err
}

func (c *call) namespaces() error {
	listed, err := do(c, ops.ListNamespaces, ops.None{})
	return c.page(err, "namespaces", c.t("nav.namespaces"), view{"Namespaces": pageOf(c, "page", listed)})
}

func (c *call) saveNamespace() error {
	edit := ops.NamespaceEdit{IfVersion: c.r.PostFormValue("version"), Body: c.postedNamespace()}
	return c.done(change(c, ops.SaveNamespace, edit), "done.saved", c.link("/namespaces"))
}

// removeNamespace does with the contents what the link to the confirmation said.
func (c *call) removeNamespace(review plan.Review) (*plan.Plan, error) {
	removal, err := do(c, ops.DeleteNamespace, ops.NamespaceDeletion{ID: c.param("ns"), Contents: config.Contents(c.param("contents")), Review: review})
	if errors.Is(err, config.ErrNamespaceInUse) && c.param("contents") == "" {
		return nil, c.errorf(fault.Conflict, "namespace.say-first")
	}
	return removal.Plan, err
}

func (c *call) askDeleteNamespace() (confirmation, error) {
	info, err := do(c, ops.GetNamespace, c.param("ns"))
	p, refused := c.removeNamespace(c.dryRun())
	return confirmation{
		Title: c.t("namespace.delete-ask", info.Name), Button: c.t("action.delete"), Back: c.link("/namespace", "ns", info.ID), Plan: p,
		Effects: []string{c.texts[c.lang].word("contents", cmp.Or(c.param("contents"), "none"))},
	}, cmp.Or(err, refused)
}

// pageWithNamespaces is page for a template that offers a choice of Namespaces.
func (c *call) pageWithNamespaces(err error, name, title string, v view) error {
	if err == nil {
		v["Namespaces"], err = c.namespaceChoices()
	}
	return c.page(err, name, title, v)
}

func (c *call) namespace() error {
	info, err := do(c, ops.GetNamespace, c.param("ns"))
	return c.page(err, "namespace", info.Name, view{"Namespace": info})
}

func (c *call) deleteNamespace() error {
	_, err := c.removeNamespace(c.asPlanned())
	return c.done(err, "done.deleted", c.link("/namespaces"))
}
