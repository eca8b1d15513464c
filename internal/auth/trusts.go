package auth

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/golang-jwt/jwt/v5"

	"github.com/rollcall-registry/rollcall/internal/auth/sso"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/parallel"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

const (
	// TrustPrefix makes a user name of a trust's name.
	TrustPrefix = "jwt."
	// MaxJWT bounds a JWT that is sent as a password.
	MaxJWT = 16 << 10

	maxTrusts      = 1000
	maxTrustClaims = 16
	maxTrustFile   = 32 << 10
)

// A Trust says which of a platform's JWTs are passwords of one user.
type Trust struct {
	Issuer   string `json:"issuer" doc:"The claim iss. Unless keys are given, they are read from this URL."`
	Audience string `json:"audience" doc:"What the claim aud must hold."`
	// Claims is never empty, since a platform signs for all of its customers.
	Claims map[string]string `json:"claims" doc:"Patterns that claims such as sub must all match. * is any text, and a dot leads into an object."`
	CA     string            `json:"ca,omitempty" doc:"PEM authorities of the issuer's certificate, in place of the system's."`
	Keys   string            `json:"keys,omitempty" doc:"The issuer's public keys as a JWKS document, for one that the nodes cannot call."`
}

// NamedTrust is a trust to be saved.
type NamedTrust struct {
	Name    string   `json:"name"`
	Roles   []string `json:"roles"`
	OnlyNew bool     `json:"onlyNew,omitempty" doc:"Refuse to replace a trust of that name."`
	Trust
}

// TrustStatus is a trust with its user.
type TrustStatus struct {
	Name     string   `json:"name"`
	Username string   `json:"username"`
	Roles    []string `json:"roles"`
	Trust
	Problem string `json:"problem,omitempty" doc:"Why this node cannot read the issuer's keys now."`
}

// Conditions lists the claims as NAME=PATTERN.
func (t Trust) Conditions() (all []string) {
	for _, name := range slices.Sorted(maps.Keys(t.Claims)) {
		all = append(all, name+"="+t.Claims[name])
	}
	return all
}

// ParseClaims reads what Conditions writes. A subject, unless empty, is the pattern for sub.
func ParseClaims(subject string, conditions []string) (map[string]string, error) {
	claims := map[string]string{}
	if subject != "" {
		claims["sub"] = subject
	}
	for _, condition := range conditions {
		name, pattern, ok := strings.Cut(condition, "=")
		name = strings.TrimSpace(name)
		if _, twice := claims[name]; twice || !ok {
			return nil, fault.New(fault.Invalid, "sso.bad-claim", condition)
		}
		claims[name] = strings.TrimSpace(pattern)
	}
	return claims, nil
}

func (t *Trust) check() error {
	err := cmp.Or(checkText("sso.issuer", t.Issuer, maxPatternLength), checkText("sso.audience", t.Audience, maxPatternLength))
	narrows := false
	for name, pattern := range t.Claims {
		err = cmp.Or(err, checkText("sso.claim", name, maxNameLength), checkText("sso.claim", pattern, maxPatternLength))
		narrows = narrows || strings.Trim(pattern, wildcard) != "" && name != "iss" && name != "aud"
	}
	switch {
	case err != nil:
		return err
	case !narrows:
		return fault.New(fault.Invalid, "sso.trusts-anyone")
	case len(t.Claims) > maxTrustClaims || max(len(t.CA), len(t.Keys)) > maxTrustFile:
		return fault.New(fault.TooLarge, "sso.trust-too-large", maxTrustClaims, maxTrustFile>>10)
	}
	if _, err := t.newIssuer(); err != nil {
		return fault.New(fault.Invalid, "sso.bad-issuer", reason(err))
	}
	return nil
}

func (t *Trust) newIssuer() (*sso.Issuer, error) {
	var roots *x509.CertPool
	if t.CA != "" {
		if roots = x509.NewCertPool(); !roots.AppendCertsFromPEM([]byte(t.CA)) || strings.Contains(t.CA, "PRIVATE KEY") {
			return nil, errors.New("the authorities must be PEM certificates, and no private key")
		}
	}
	if t.Keys != "" {
		return sso.NewFixedIssuer(t.Issuer, []byte(t.Keys))
	}
	return sso.NewIssuer(t.Issuer, roots)
}

// issuerOf shares one issuer, with its keys, among the trusts that name it.
func (s *Service) issuerOf(t *Trust) (*sso.Issuer, error) {
	key := issuerKey{t.Issuer, t.CA, t.Keys}
	if issuer, ok := s.sso.issuers.Get(key); ok {
		return issuer, nil
	}
	issuer, err := t.newIssuer()
	if err != nil {
		return nil, err
	}
	if first, raced, _ := s.sso.issuers.PeekOrAdd(key, issuer); raced {
		return first, nil
	}
	return issuer, nil
}

type issuerKey struct{ url, ca, keys string }

// tryJWT returns a login whose tokens end with the JWT.
func (s *Service) tryJWT(ctx context.Context, a *account, token string) (login, error) {
	issuer, err := s.issuerOf(a.Trust)
	if err != nil {
		return login{}, err
	}
	if token = strings.TrimSpace(token); len(token) > MaxJWT {
		return login{}, ErrWrongPassword
	}
	claims, ends, err := issuer.Verify(ctx, token, a.Trust.Audience)
	if errors.Is(err, sso.ErrRefused) {
		return login{}, ErrWrongPassword.With("sso.jwt-refused", reason(err))
	} else if err != nil {
		return login{}, s.providerDown(KindJWT, err)
	}
	for name, pattern := range a.Trust.Claims {
		if values := claims.Values(name); !slices.ContainsFunc(values, func(value string) bool { return Match(pattern, value) }) {
			return login{}, ErrWrongPassword.With("sso.claim-refused", name, keep(strings.Join(values, ", "), maxReason), a.Name)
		}
	}
	return login{name: a.Name, stamp: a.Stamp, ends: ends}, nil
}

// subjectOf tells apart the programs that share a trust. The JWT must have been verified.
func subjectOf(token string) string {
	claims := jwt.MapClaims{}
	_, _, _ = jwt.NewParser().ParseUnverified(strings.TrimSpace(token), claims) // One without a subject has none to show.
	subject, _ := claims.GetSubject()
	return keep(subject, maxReason)
}

// PutTrust makes or replaces the user that a trust's JWTs log in as. Deleting that user removes the trust.
func (s *Service) PutTrust(ctx context.Context, who Principal, t NamedTrust) (TrustStatus, error) {
	a := newAccount(TrustPrefix+t.Name, noPassword)
	a.Roles, a.Trust = slices.Compact(slices.Sorted(slices.Values(t.Roles))), &t.Trust
	err := cmp.Or(RequirePerson(who), t.check())
	switch {
	case err != nil:
	case !keyName.MatchString(t.Name):
		err = fault.New(fault.Invalid, "sso.bad-trust-name", keep(t.Name, maxNameLength))
	case len(a.Roles) == 0 || len(a.Roles) > maxRolesPerUser:
		err = fault.New(fault.Invalid, "sso.trust-roles", maxRolesPerUser)
	}
	for i := 0; i < len(a.Roles) && err == nil; i++ {
		err = s.CheckSpelling(ctx, a.Roles[i])
	}
	if err == nil && t.OnlyNew && s.dir.user(a.Name) != nil {
		err = fault.New(fault.Exists, "auth.user-exists", a.Name)
	}
	if err != nil {
		return TrustStatus{}, err
	}
	ctx = because(ctx, "trust-saved", "access.trust", a.Name, t.Issuer, t.Audience, strings.Join(t.Conditions(), ", "), strings.Join(a.Roles, ", "))
	if err := s.sso.putTrust(ctx, a); err != nil {
		return TrustStatus{}, err
	}
	return s.trustStatus(ctx, &a), nil
}

// applyPutTrust keeps the logins of a trust that accepts the same claims as before, so that an issuer's keys can be renewed.
func (d *directory) applyPutTrust(tx durable.Tx, a account) error {
	accounts, err := userBucket.List(tx, "")
	if err != nil {
		return err
	}
	accounts = slices.DeleteFunc(accounts, func(other account) bool { return other.Trust == nil })
	at := slices.IndexFunc(accounts, func(other account) bool { return other.Name == a.Name })
	if at < 0 && len(accounts) >= maxTrusts {
		return fault.New(fault.TooLarge, "sso.too-many-trusts", maxTrusts)
	} else if at < 0 {
		return d.applyCreateUser(tx, a)
	}
	if old := accounts[at].Trust; old.Issuer == a.Trust.Issuer && old.Audience == a.Trust.Audience && maps.Equal(old.Claims, a.Trust.Claims) {
		a.Stamp, a.Ended = accounts[at].Stamp, accounts[at].Ended
	}
	return d.putUser(tx, a)
}

func (s *Service) trusts(ctx context.Context) []TrustStatus {
	accounts, _ := s.dir.everyone()
	accounts = slices.DeleteFunc(accounts, func(a *account) bool { return a.Trust == nil })
	slices.SortFunc(accounts, func(a, b *account) int { return cmp.Compare(a.Name, b.Name) })
	return parallel.Map(accounts, func(a *account) TrustStatus { return s.trustStatus(ctx, a) })
}

func (s *Service) trustStatus(ctx context.Context, a *account) TrustStatus {
	issuer, err := s.issuerOf(a.Trust)
	if err == nil {
		err = issuer.Check(ctx)
	}
	return TrustStatus{Name: strings.TrimPrefix(a.Name, TrustPrefix), Username: a.Name, Roles: append([]string{}, a.Roles...), Trust: *a.Trust, Problem: reason(err)}
}
