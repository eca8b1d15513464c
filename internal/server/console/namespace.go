package console

import (
	"errors"
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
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

func (c *call) askDeleteNamespace() (confirmation, error) {
	info, err := do(c, ops.GetNamespace, c.param("ns"))
	q := confirmation{
		Title: c.t("namespace.delete-ask", info.Name), Button: c.t("action.delete"), Back: c.link("/namespace", "ns", info.ID),
		Effects: []string{c.t("namespace.empty")},
	}
	if info.Configs+info.Services == 0 {
		return q, err
	}
	choices := []option{{Label: c.t("namespace.choose")}}
	if !info.Implicit {
		choices = append(choices, option{Value: string(config.KeepContents), Label: c.t("namespace.keep-contents")})
	}
	choices = append(choices, option{Value: string(config.DeleteContents), Label: c.t("namespace.delete-contents")})
	q.Warning = c.t("namespace.holds", info.Configs, info.Services)
	q.Effects = []string{c.t("namespace.keep-effect"), c.t("namespace.contents-effect")}
	q.Fields = []field{{Name: "contents", Label: c.t("namespace.contents"), Options: choices}}
	return q, err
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
	_, err := do(c, ops.DeleteNamespace, ops.NamespaceDeletion{ID: c.param("ns"), Contents: config.Contents(c.param("contents"))})
	if errors.Is(err, config.ErrNamespaceInUse) && c.param("contents") == "" {
		return c.errorf(fault.Conflict, "namespace.say-first")
	}
	return c.done(err, "done.deleted", c.link("/namespaces"))
}
