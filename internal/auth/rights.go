package auth

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// usualGroup is the group that forms and commands assume.
const usualGroup = "DEFAULT_GROUP"

// Rights tells what a caller may do, by the check that would refuse it, so that a
// page offers only what will work. Asking counts as no refusal.
type Rights struct{ who Principal }

// RightsOf returns the rights of a caller. They follow every change.
func RightsOf(who Principal) Rights { return Rights{who} }

// Allow reports whether the caller may take all of the actions on a resource.
func (r Rights) Allow(resource Resource, actions ...Action) bool {
	return !slices.ContainsFunc(actions, func(action Action) bool { return !r.who.Can(action, resource) })
}

// Some returns a resource of an area on which the caller may take all of the actions, whether
// or not it exists, and in the usual group if possible. It is in the namespace, unless that is "".
func (r Rights) Some(area Area, namespace string, actions ...Action) (example Resource, found bool) {
	all := newGlob(wildcard)
	for _, g := range append([]grant{{action: ReadWrite, namespace: all, group: all, area: all, name: all}}, r.grants()...) {
		candidate := Resource{Area: area, Namespace: cmp.Or(namespace, g.namespace.example()), Group: g.group.example(), Name: g.name.example()}
		if g.group.covers(usualGroup) {
			candidate.Group = usualGroup
		}
		granted := slices.ContainsFunc(actions, func(action Action) bool { return g.allows(action, candidate) })
		if granted && (!found || candidate.Group == usualGroup) && r.grantsAllow(candidate, actions) {
			example, found = candidate, true
		}
		if example.Group == usualGroup {
			break
		}
	}
	return example, found
}

// Concern reports whether the caller has a right to any config or service in a namespace, or for "" in any.
func (r Rights) Concern(namespace string) bool {
	for _, area := range []Area{Config, Naming} {
		for _, action := range []Action{Read, Write} {
			if _, found := r.Some(area, namespace, action); found {
				return true
			}
		}
	}
	return false
}

// RequireSome refuses a namespace in which the caller may take the action on nothing
// of an area. Filtered with Can, that namespace would pass for empty.
func (r Rights) RequireSome(area Area, namespace string, action Action) error {
	if _, found := r.Some(area, namespace, action); found {
		return nil
	}
	return ErrNoRight.With("auth.no-permission", r.who.Name(), action, strconv.Quote(Resource{Area: area, Namespace: namespace}.Pattern()))
}

// grantsAllow is Allow without the exceptions of observe mode, which would note each guess in its report.
func (r Rights) grantsAllow(resource Resource, actions []Action) bool {
	if p, ok := r.who.(*principal); ok {
		return !slices.ContainsFunc(actions, func(action Action) bool { return p.check(action, resource) != nil })
	}
	return r.Allow(resource, actions...)
}

func (r Rights) grants() (grants []grant) {
	p, ok := r.who.(*principal)
	if !ok {
		return nil
	}
	a, err := p.account()
	if err != nil {
		return nil
	}
	d := p.service.dir
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, name := range a.allRoles() {
		if role := d.roles[name]; role != nil {
			grants = append(grants, role.grants...)
		}
	}
	return grants
}

// example returns a text that the glob covers.
func (g glob) example() string { return strings.ReplaceAll(g.String(), wildcard, "") }
