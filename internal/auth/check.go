package auth

import (
	"context"
	"net/netip"
	"strconv"
	"sync/atomic"
)

// Identify implements Gate.
func (s *Service) Identify(ctx context.Context, caller Caller) (Principal, error) {
	if s.options.Mode == Off {
		return anyone{}, nil
	}
	l, err := s.authenticate(ctx, caller)
	if err != nil && (s.options.Mode != Observe || caller.Operator) {
		return nil, s.refuse(err)
	}
	return &principal{service: s, login: l, unknown: err, operator: caller.Operator, app: caller.App, addr: caller.Remote.Addr()}, nil
}

func (s *Service) authenticate(ctx context.Context, caller Caller) (login, error) {
	switch {
	case caller.Token == guestToken:
		return login{}, ErrWrongPassword
	case caller.Token != "":
		l, err := s.checkToken(ctx, caller.Token)
		if err != nil {
			s.noteLogin(Caller{Client: caller.Client}, wayRequest, "", err)
		}
		return l, err
	case caller.Username != "":
		l, err := s.checkPassword(ctx, caller)
		s.noteLogin(caller, wayRequest, l.name, err)
		return l, err
	default:
		return login{}, ErrNoCredentials
	}
}

// A principal holds a login, not a token or a set of rights: it outlives the
// token's expiry, and follows every change to the user.
type principal struct {
	service *Service
	login   login
	// unknown is why there is no login. Only observe mode has such principals.
	unknown  error
	operator bool
	app      string
	addr     netip.Addr
	// reported is set once the observe report has a line for this call.
	reported atomic.Bool
}

func (p *principal) Name() string { return p.login.name }

func (p *principal) Require(action Action, resource Resource) error {
	err := p.check(action, resource)
	if err != nil && action != Secret && p.lenient(resource) {
		p.reported.Store(true)
		p.service.observer.note(p, action, resource, err)
		return nil
	}
	return p.refuse(err, action, resource)
}

func (p *principal) Operate(action Action, resource Resource) error {
	return p.refuse(p.check(action, resource), action, resource)
}

func (p *principal) Can(action Action, resource Resource) bool {
	if p.check(action, resource) == nil {
		return true
	}
	if action == Secret || !p.lenient(resource) {
		return false
	}
	// Mode On would refuse a stranger's list as a whole, so it gets one line.
	reported := p.reported.Swap(true)
	if p.unknown != nil && !reported {
		p.service.observer.note(p, action, Resource{Area: resource.Area, Namespace: resource.Namespace}, p.unknown)
	}
	return true
}

func (p *principal) RequireAdmin() error {
	a, err := p.account()
	if err != nil {
		return p.service.refuse(err)
	}
	if !a.admin() {
		return p.service.refuse(ErrNoRight.With("auth.not-admin", a.Name))
	}
	return nil
}

// RequireList refuses, as mode on does, a list of an enforced namespace to a
// caller without a login. Filtered with Can, that list would pass for empty.
func RequireList(who Principal, namespace string) error {
	if p, ok := who.(*principal); ok && !p.lenient(Resource{Namespace: namespace}) {
		_, err := p.account()
		return p.service.refuse(err)
	}
	return nil
}

func (p *principal) account() (*account, error) {
	if p.unknown != nil {
		return nil, p.unknown
	}
	if a := p.service.dir.holder(p.login); a != nil {
		p.service.uses.note(a, p.login)
		return a, nil
	}
	return nil, ErrRevoked
}

// check gives the verdict of mode On.
func (p *principal) check(action Action, resource Resource) error {
	a, err := p.account()
	if err == nil && !p.service.dir.allows(a, action, resource) {
		return ErrNoRight
	}
	return err
}

// allows reports whether a user is an administrator, or has a role with a permission that covers the resource.
func (d *directory) allows(a *account, action Action, resource Resource) bool {
	if a.admin() {
		return true
	}
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, name := range a.allRoles() {
		if r := d.roles[name]; r != nil {
			for i := range r.grants {
				if r.grants[i].allows(action, resource) {
					return true
				}
			}
		}
	}
	return false
}

// lenient reports whether observe mode lets a refused call through.
func (p *principal) lenient(resource Resource) bool {
	return p.service.options.Mode == Observe && !p.operator && !p.service.dir.enforces(resource.Namespace)
}

func (p *principal) refuse(err error, action Action, resource Resource) error {
	if ErrNoRight.Is(err) {
		err = ErrNoRight.With("auth.no-permission", p.login.name, action, strconv.Quote(resource.Pattern()))
	}
	return p.service.refuse(err)
}
