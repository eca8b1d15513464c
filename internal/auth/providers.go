package auth

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/rollcall-registry/rollcall/internal/auth/sso"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/base/parallel"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// The kinds of user for whom someone else vouches.
const (
	KindOIDC = "oidc"
	KindLDAP = "ldap"
	KindJWT  = "jwt"
)

const (
	defaultRecheck = time.Minute
	defaultLease   = 15 * time.Minute
	// maxAsking is how many logins may wait for a provider's answer, and maxQueueing how long others wait for a turn.
	maxAsking   = 32
	maxQueueing = 5 * time.Second
	// maxReason bounds what is passed on of a provider's words.
	maxReason = 300
)

// Why a login through a provider fails, besides a wrong password.
var (
	ErrLoginRefused = fault.Define(fault.Unauthenticated, "login-refused")
	ErrProviderDown = fault.Define(fault.Unavailable, "provider-down")
)

// A Provider knows people. An error that is sso.ErrRefused is its verdict; after any other, nothing is known.
type Provider interface {
	Address() string
	// Check reports whether the provider answers.
	Check(ctx context.Context) error
	// Confirm returns what it now says of someone who logged in.
	Confirm(ctx context.Context, was sso.Person) (sso.Person, error)
}

// LDAP is a Provider that checks passwords.
type LDAP interface {
	Provider
	Authenticate(ctx context.Context, name, password string) (sso.Person, error)
}

// OIDC is a Provider with a login page of its own. See sso.OIDC.
type OIDC interface {
	Provider
	LoginURL() string
	Begin(ctx context.Context, a sso.Attempt, state string) (string, error)
	Redeem(ctx context.Context, a sso.Attempt, code string) (sso.Person, error)
}

// Providers are where people come from. Either may be nil.
type Providers struct {
	OIDC OIDC
	LDAP LDAP
	// Recheck is how often a provider is asked about those who are logged in, and
	// Lease how long their access lasts without an answer. Each has a default if zero.
	Recheck, Lease time.Duration
}

// singleSignOn is the part of a Service that deals with providers and platforms.
type singleSignOn struct {
	Providers
	asking    *semaphore.Weighted
	issuers   *lru.Cache[issuerKey, *sso.Issuer]
	questions *prometheus.CounterVec
	// complaints keeps the logins of an outage from filling the log.
	complaints *rate.Sometimes

	signIn         func(context.Context, signIn) (struct{}, error)
	confirm        func(context.Context, confirmation) (struct{}, error)
	addMap, delMap func(context.Context, Mapping) error
	putTrust       func(context.Context, account) error
}

func newSingleSignOn(o Options, d *directory) singleSignOn {
	p := o.Providers
	p.Recheck, p.Lease = cmp.Or(p.Recheck, defaultRecheck), cmp.Or(p.Lease, defaultLease)
	return singleSignOn{
		Providers:  p,
		asking:     semaphore.NewWeighted(maxAsking),
		complaints: &rate.Sometimes{Interval: 10 * time.Second},
		issuers:    newCache[issuerKey, *sso.Issuer](maxTrusts),
		questions:  metric.CounterVec(o.Metrics, "rollcall_sso_requests_total", "Logins and rechecks that a provider confirmed, refused or failed to answer.", "provider", "result"),

		signIn:   durable.Command(o.Log, "auth.sign-in", d.applySignIn),
		confirm:  durable.Command(o.Log, "auth.confirm-person", d.applyConfirm),
		addMap:   command(o.Log, "auth.map-group", d.applyMap),
		delMap:   command(o.Log, "auth.unmap-group", d.applyUnmap),
		putTrust: command(o.Log, "auth.put-trust", d.applyPutTrust),
	}
}

// byKind returns the providers that are set up.
func (p Providers) byKind() map[string]Provider {
	all := map[string]Provider{KindOIDC: p.OIDC, KindLDAP: p.LDAP}
	maps.DeleteFunc(all, func(_ string, p Provider) bool { return p == nil })
	return all
}

// count notes what came of a question to a provider.
func (s *singleSignOn) count(kind string, err error) {
	result := "confirmed"
	if errors.Is(err, sso.ErrRefused) {
		result = "refused"
	} else if err != nil {
		result = "failed"
	}
	s.questions.WithLabelValues(kind, result).Inc()
}

// ask puts a login's question to a provider. The error is sso.ErrRefused, or else one for the caller.
func (s *Service) ask(ctx context.Context, kind string, question func() (sso.Person, error)) (sso.Person, error) {
	queueing, cancel := context.WithTimeout(ctx, maxQueueing)
	defer cancel()
	if err := s.sso.asking.Acquire(queueing, 1); err != nil {
		return sso.Person{}, ErrBusy
	}
	defer s.sso.asking.Release(1)
	person, err := question()
	s.sso.count(kind, err)
	if err != nil && !errors.Is(err, sso.ErrRefused) {
		err = s.providerDown(kind, err)
	}
	return person, err
}

// providerDown leaves the cause to the log, since the caller may be a stranger.
func (s *Service) providerDown(kind string, cause error) error {
	s.sso.complaints.Do(func() {
		s.options.Logger.Warn("cannot ask a provider of logins: see `rollcall sso status`", "provider", kind, "error", reason(cause))
	})
	return ErrProviderDown
}

func reason(err error) string {
	if err == nil {
		return ""
	}
	return keep(strings.TrimPrefix(err.Error(), sso.ErrRefused.Error()+": "), maxReason)
}

// ProviderStatus is a provider as one node finds it.
type ProviderStatus struct {
	Kind    string `json:"kind" enum:"oidc,ldap"`
	Address string `json:"address"`
	Problem string `json:"problem,omitempty" doc:"Why this node cannot use it now."`
}

// SSOStatus is all the ways in that rest on someone else's word.
type SSOStatus struct {
	Providers      []ProviderStatus `json:"providers"`
	RecheckSeconds int              `json:"recheckSeconds"`
	LeaseSeconds   int              `json:"leaseSeconds"`
	Mappings       []Mapping        `json:"mappings"`
	Trusts         []TrustStatus    `json:"trusts"`
}

// SSOStatus calls each provider, and each trust's issuer, to see that it answers.
func (s *Service) SSOStatus(ctx context.Context) SSOStatus {
	status := SSOStatus{
		RecheckSeconds: int(s.sso.Recheck.Seconds()), LeaseSeconds: int(s.sso.Lease.Seconds()),
		Mappings: append([]Mapping{}, s.dir.current().Mappings...),
	}
	var trusts sync.WaitGroup
	trusts.Go(func() { status.Trusts = s.trusts(ctx) })
	providers := s.sso.byKind()
	status.Providers = parallel.Map(slices.Sorted(maps.Keys(providers)), func(kind string) ProviderStatus {
		return ProviderStatus{Kind: kind, Address: providers[kind].Address(), Problem: reason(providers[kind].Check(ctx))}
	})
	trusts.Wait()
	return status
}
