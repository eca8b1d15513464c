package auth

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall-registry/rollcall/internal/auth/sso"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// maxRechecks is how many people one provider is asked about at a time.
const maxRechecks = 8

// RecheckPeople has the leader ask the providers about everyone who is logged in, until ctx ends.
// It only shortens the wait: without it, access still ends with its lease.
func (s *Service) RecheckPeople(ctx context.Context) {
	var loops sync.WaitGroup
	for kind, provider := range s.sso.byKind() {
		loops.Go(func() { clock.Every(ctx, s.sso.Recheck, func() { s.recheckAll(ctx, kind, provider) }) })
	}
	loops.Wait()
}

func (s *Service) recheckAll(ctx context.Context, kind string, provider Provider) {
	if !s.log.Leading() || !s.log.Sync(ctx) {
		return
	}
	var checks errgroup.Group
	checks.SetLimit(maxRechecks)
	accounts, _ := s.dir.everyone()
	for _, a := range accounts {
		if a.kind() == kind && askable(kind, a.External.Person) && ctx.Err() == nil {
			checks.Go(func() error { return s.recheck(ctx, provider, a) })
		}
	}
	if err := checks.Wait(); err != nil && ctx.Err() == nil {
		s.options.Logger.Warn("cannot confirm users, who lose access when their lease ends", "provider", kind, "lease", s.sso.Lease, "error", reason(err))
	}
}

type confirmation struct {
	User string `json:"user"`
	// Revision is that of the record which the provider was asked about.
	Revision uint64        `json:"revision"`
	Person   sso.Person    `json:"person"`
	Lease    time.Duration `json:"lease,omitempty"`
	// Stamp is set if the provider disowns the person. It ends all logins.
	Stamp string `json:"stamp,omitempty"`
}

func (s *Service) recheck(ctx context.Context, provider Provider, a *account) error {
	e := a.External
	c := confirmation{User: a.Name, Revision: e.Revision, Person: e.Person}
	if time.Now().After(e.Watched) {
		if e.RefreshToken == "" {
			return nil
		}
		c.Person.RefreshToken = "" // No session is left to keep it for.
		_, err := s.sso.confirm(ctx, c)
		return err
	}
	now, err := provider.Confirm(ctx, e.Person)
	s.sso.count(e.Kind, err)
	switch {
	case errors.Is(err, sso.ErrRefused) || err == nil && now.Subject != e.Subject:
		c.Person, c.Stamp = sso.Person{Subject: e.Subject, Name: e.Name}, newAccount(a.Name, noPassword).Stamp
	case err != nil:
		return err
	default:
		c.Person, c.Lease = s.dir.bounded(e.Kind, now), s.sso.Lease
		if e.holds(c.Person, c.Lease) {
			return nil
		}
	}
	_, err = s.sso.confirm(ctx, c)
	return err
}

func (d *directory) applyConfirm(tx durable.Tx, c confirmation) (none struct{}, err error) {
	a, _, err := userBucket.Get(tx, c.User)
	if err != nil || a.External == nil || a.External.Revision != c.Revision { // Deleted, or logged in again.
		return none, err
	}
	e := external{Kind: a.External.Kind, Person: c.Person, Until: tx.Time().Add(c.Lease).UTC(), Watched: a.External.Watched}
	if c.Stamp != "" {
		a.Stamp, a.External, e.Until, e.Watched = c.Stamp, nil, time.Time{}, time.Time{}
		recordAccess(tx, "login-withdrawn", "access.withdrawn", a.Name, e.Kind)
	}
	return none, d.vouch(tx, a, e)
}
