package auth

import (
	"context"
	"errors"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// DeleteRole takes a role from everyone, and drops its permissions so that a
// later role of that name does not inherit them.
func (s *Service) DeleteRole(ctx context.Context, name string, review plan.Review) (*plan.Plan, error) {
	if name == AdminRole {
		return nil, fault.New(fault.Invalid, "auth.admin-role-stays", AdminRole)
	}
	s.log.Sync(ctx)
	var role Role
	err := s.log.View(func(r durable.Reader) (err error) {
		role, err = storedRole(r, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	items := []plan.Item{{Action: plan.Delete, Kind: plan.Role, Name: name}}
	for _, user := range role.Users {
		item := plan.Item{Action: plan.Delete, Kind: plan.Member, Group: name, Name: user}
		if a := s.dir.user(user); a != nil && len(a.allRoles()) == 1 {
			item.Notes = []message.Message{message.New("auth.only-role")}
		}
		items = append(items, item)
	}
	for _, m := range role.Groups {
		items = append(items, plan.Item{Action: plan.Delete, Kind: plan.Member, Group: name, Name: m.Provider + ": " + m.Group})
	}
	for _, p := range role.Permissions {
		items = append(items, p.item(plan.Delete, name))
	}
	p := plan.New(items)
	return p, review.Apply(p, func() error {
		err := s.deleteRole(because(ctx, "role-deleted", "access.role", name), name, Condition{Role: name, Version: role.version()})
		if errors.Is(err, ErrChanged) {
			return plan.ErrStale
		}
		return err
	})
}

func (p Permission) item(action plan.Action, role string) plan.Item {
	return plan.Item{Action: action, Kind: plan.Permission, Group: role, Name: p.Resource + " " + string(p.Action)}
}

// PlanRevocation returns the items for the permissions that name one namespace, and not a pattern
// of them, and the function that revokes just those. With the action plan.Unchanged it only lists them.
func (s *Service) PlanRevocation(namespace string, action plan.Action) (items []plan.Item, revoke func(context.Context) error) {
	var doomed []rolePermission
	for _, role := range s.Roles() {
		left := len(role.Permissions)
		for _, p := range role.Permissions {
			if named, _, _ := strings.Cut(p.Resource, ":"); named == namespace {
				items = append(items, p.item(action, role.Name))
				if action == plan.Delete {
					doomed, left = append(doomed, rolePermission{role.Name, p}), left-1
				}
			}
		}
		if left+len(role.Users)+len(role.Groups) == 0 {
			items = append(items, plan.Item{Action: plan.Delete, Kind: plan.Role, Name: role.Name})
		}
	}
	return items, func(ctx context.Context) error {
		for _, p := range doomed {
			if err := s.Revoke(ctx, p.Role, p.Permission); err != nil && fault.KindOf(err) != fault.NotFound {
				return err
			}
		}
		return nil
	}
}
