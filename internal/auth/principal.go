package auth

import (
	"net/netip"
	"strconv"
	"sync/atomic"
)

// A principal holds a login, not a token or a set of rights: it outlives the
// token's expiry, and follows every change to the user.
type principal struct {
	service *Service
	login   login
	// unknown is why there is no login. Only observe mode has such principals.
	unknown error
	app     string
	addr    netip.Addr
	// reported is set once the observe report has a line for this call.
	reported atomic.Bool
}

func (p *principal) Name() string { return p.login.name }

func (p *principal) Require(action Action, resource Resource) error {
	err := p.check(action, resource)
	if err != nil && p.lenient(resource) {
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
	if !p.lenient(resource) {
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

// RequireLogin refuses a principal that only observe mode let in. It is for
// what any user may see, but no application needs.
func RequireLogin(who Principal) error {
	if p, ok := who.(*principal); ok {
		if _, err := p.account(); err != nil {
			return p.service.refuse(err)
		}
	}
	return nil
}

// RequireList refuses, as mode on does, a list of an enforced namespace to a
// caller without a login. Filtered with Can, that list would pass for empty.
func RequireList(who Principal, namespace string) error {
	if p, ok := who.(*principal); ok && !p.lenient(Resource{Namespace: namespace}) {
		return RequireLogin(who)
	}
	return nil
}

func (p *principal) account() (*account, error) {
	if p.unknown != nil {
		return nil, p.unknown
	}
	if a := p.service.dir.holder(p.login); a != nil {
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

func (p *principal) lenient(resource Resource) bool {
	return p.service.options.Mode == Observe && !p.service.dir.enforces(resource.Namespace)
}

func (p *principal) refuse(err error, action Action, resource Resource) error {
	if err == nil {
		return nil
	}
	if ErrNoRight.Is(err) {
		err = ErrNoRight.With("auth.no-permission", p.login.name, action, strconv.Quote(resource.Pattern()))
	}
	return p.service.refuse(err)
}
