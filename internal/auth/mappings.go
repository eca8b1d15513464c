package auth

import (
	"cmp"
	"context"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth/sso"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

const (
	// Everyone is the group of all whom a provider lets in.
	Everyone = "*"

	maxMappings    = 1000
	maxGroupLength = 512
)

// A Mapping gives a role to the members of a provider's group.
type Mapping struct {
	Role     string `json:"role"`
	Provider string `json:"provider" enum:"oidc,ldap"`
	Group    string `json:"group"`
}

func (m Mapping) compare(other Mapping) int {
	return cmp.Or(cmp.Compare(m.Role, other.Role), cmp.Compare(m.Provider, other.Provider), cmp.Compare(m.Group, other.Group))
}

func checkGroup(group string) error { return checkText("sso.group", group, maxGroupLength) }

// normal returns the mapping as it is stored. An LDAP group is named by its whole DN,
// since whoever may make a group in another branch could give it the same cn.
func (m Mapping) normal() (Mapping, error) {
	if m.Provider != KindOIDC && m.Provider != KindLDAP {
		return m, fault.New(fault.Invalid, "sso.bad-provider", keep(m.Provider, maxNameLength))
	}
	if err := checkGroup(m.Group); err != nil || m.Provider != KindLDAP || m.Group == Everyone {
		return m, err
	}
	dn, err := sso.NormalDN(m.Group)
	if err != nil {
		return m, fault.New(fault.Invalid, "sso.bad-dn", m.Group)
	}
	m.Group = dn
	return m, nil
}

// rolesOf returns the roles that sorted mappings give to a member of the groups.
func rolesOf(mappings []Mapping, kind string, groups []string) (roles []string) {
	for _, m := range mappings {
		if m.Provider == kind && (m.Group == Everyone || slices.Contains(groups, m.Group)) {
			roles = append(roles, m.Role)
		}
	}
	return slices.Compact(roles)
}

// mappingsTo returns the mappings that give a role.
func (s settings) mappingsTo(role string) []Mapping {
	return slices.DeleteFunc(slices.Clone(s.Mappings), func(m Mapping) bool { return m.Role != role })
}

// Map adds a mapping. It applies at once, also to those who are logged in.
func (s *Service) Map(ctx context.Context, who Principal, m Mapping) error {
	m, err := m.normal()
	if err := cmp.Or(RequirePerson(who), err, s.CheckSpelling(ctx, m.Role)); err != nil {
		return err
	}
	return s.sso.addMap(because(ctx, "group-mapped", "access.mapping", m.Role, m.Provider, m.Group), m)
}

// Unmap removes a mapping, and at once the role from all who had it by that alone.
func (s *Service) Unmap(ctx context.Context, m Mapping) error {
	m, err := m.normal()
	if err != nil {
		return err
	}
	return s.sso.delMap(because(ctx, "group-unmapped", "access.mapping", m.Role, m.Provider, m.Group), m)
}

func (d *directory) applyMap(tx durable.Tx, m Mapping) error {
	return d.editMappings(tx, func(all []Mapping) ([]Mapping, error) {
		at, found := slices.BinarySearchFunc(all, m, Mapping.compare)
		switch {
		case found:
			return nil, fault.New(fault.Exists, "sso.mapped", m.Role, m.Group)
		case len(all) >= maxMappings:
			return nil, fault.New(fault.TooLarge, "sso.too-many-mappings", maxMappings)
		}
		return slices.Insert(all, at, m), nil
	})
}

func (d *directory) applyUnmap(tx durable.Tx, m Mapping) error {
	return d.editMappings(tx, func(all []Mapping) ([]Mapping, error) {
		at, found := slices.BinarySearchFunc(all, m, Mapping.compare)
		if !found {
			return nil, fault.New(fault.NotFound, "sso.not-mapped", m.Role, m.Group)
		}
		return slices.Delete(all, at, at+1), nil
	})
}

// editMappings also brings everyone's roles into line.
func (d *directory) editMappings(tx durable.Tx, edit func([]Mapping) ([]Mapping, error)) error {
	var mappings []Mapping
	err := d.editSettings(tx, func(s *settings) (err error) {
		mappings, err = edit(s.Mappings)
		s.Mappings = mappings
		return err
	})
	if err != nil {
		return err
	}
	accounts, err := userBucket.List(tx, "")
	for _, a := range accounts {
		if e := a.External; e != nil && err == nil {
			if roles := rolesOf(mappings, e.Kind, e.Groups); !slices.Equal(roles, e.Roles) {
				e.Roles = roles
				err = d.putUser(tx, a)
			}
		}
	}
	return err
}
