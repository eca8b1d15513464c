package console

import (
	"cmp"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// offers is what the user may do. Every page has it as .May, and asks it before
// it shows a control. A change takes the right to read too, since its form shows what is there.
type offers struct{ rights auth.Rights }

// resourceOf takes a config.Key, a catalog.ServiceKey or an auth.Resource.
func resourceOf(key any) auth.Resource {
	switch key := key.(type) {
	case config.Key:
		return key.Resource()
	case catalog.ServiceKey:
		return naming.ResourceOf(key)
	default:
		return key.(auth.Resource)
	}
}

// Read reports whether the user may open a config or a service.
func (o offers) Read(key any) bool { return o.rights.Allow(resourceOf(key), auth.Read) }

// Change reports whether the user may change a config or a service.
func (o offers) Change(key any) bool { return o.rights.Allow(resourceOf(key), auth.Read, auth.Write) }

// Mark reports whether the user may say that a config is secret. Without a name yet, it asks about any.
func (o offers) Mark(key config.Key) bool {
	if key.DataID == "" {
		_, found := o.rights.Some(auth.Config, "", auth.Secret)
		return found
	}
	return o.rights.Allow(key.Resource(), auth.Secret)
}

// ReadIn is Read for anything of an area in a namespace, or for "" in any.
func (o offers) ReadIn(area auth.Area, namespace string) bool {
	_, found := o.rights.Some(area, namespace, auth.Read)
	return found
}

// ChangeIn is Change for anything of an area in a namespace, or for "" in any.
func (o offers) ChangeIn(area auth.Area, namespace string) bool {
	_, found := o.rights.Some(area, namespace, auth.Read, auth.Write)
	return found
}

// CopyTo reports whether the user may change the config of the same name in a namespace.
func (o offers) CopyTo(namespace string, key config.Key) bool {
	key.Namespace = namespace
	return o.Change(key)
}

// Readable returns the namespaces for which ReadIn holds.
func (o offers) Readable(area auth.Area, namespaces []option) []option {
	return slices.DeleteFunc(slices.Clone(namespaces), func(ns option) bool { return !o.ReadIn(area, ns.Value) })
}

// ReadAll reports whether the user may read all of an area, in every namespace.
func (o offers) ReadAll(area auth.Area) bool { return o.Read(auth.Resource{Area: area}) }

// Anything reports whether the user has any right to a config or a service.
func (o offers) Anything() bool { return o.rights.Concern("") }

// needChange refuses a form that the user could not submit.
func (c *call) needChange(resource auth.Resource) error {
	if !c.may.Change(resource) {
		return c.errorf(fault.Forbidden, "error.read-only", c.me.Name, resource.Pattern())
	}
	return nil
}

// pageToCreate is page for a form that makes something of an area. It offers the Namespaces
// in which the user may do that, and begins with a Namespace and a Group that will be accepted.
func (c *call) pageToCreate(err error, area auth.Area, name, title string, v view) error {
	choices, unlisted := c.namespaceChoices()
	if err := cmp.Or(err, unlisted); err != nil {
		return err
	}
	choices = slices.DeleteFunc(choices, func(ns option) bool { return !c.may.ChangeIn(area, ns.Value) })
	wanted := cmp.Or(c.param("to"), c.param("ns"))
	if len(choices) == 0 && c.may.ChangeIn(area, "") {
		v["Detail"] = c.t("error.no-namespace")
		return c.page(nil, "error", title, v)
	}
	if len(choices) == 0 {
		return c.errorf(fault.Forbidden, "error.read-only", c.me.Name, auth.Resource{Area: area, Namespace: wanted}.Pattern())
	}
	chosen := choices[max(0, slices.IndexFunc(choices, func(ns option) bool { return ns.Value == wanted }))].Value
	example, _ := c.may.rights.Some(area, chosen, auth.Read, auth.Write)
	v["Namespaces"], v["Namespace"], v["Group"] = choices, chosen, cmp.Or(c.param("group"), example.Group)
	return c.page(nil, name, title, v)
}
