package node

import (
	"errors"
	"fmt"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/auth/sso"
	"github.com/rollcall-registry/rollcall/internal/base/certs"
)

// SSOSettings name the providers that people log in through.
type SSOSettings struct {
	OIDCIssuer       string   `name:"oidc-issuer" placeholder:"URL" help:"Issuer of the OpenID provider. Off unless given."`
	OIDCClientID     string   `name:"oidc-client-id" default:"rollcall" placeholder:"ID" help:"Rollcall's client ID there (default: ${default}). Its secret is ROLLCALL_OIDC_CLIENT_SECRET."`
	OIDCRedirectURL  string   `name:"oidc-redirect-url" placeholder:"URL" help:"The console's address as browsers see it, followed by /login/oidc/callback."`
	OIDCScopes       []string `name:"oidc-scopes" default:"openid,profile,email" placeholder:"SCOPE" help:"Scopes to ask for (default: ${default})."`
	OIDCNameClaim    string   `name:"oidc-name-claim" default:"preferred_username" placeholder:"CLAIM" help:"Claim with a person's name (default: ${default})."`
	OIDCGroupsClaim  string   `name:"oidc-groups-claim" default:"groups" placeholder:"CLAIM" help:"Claim with a person's groups (default: ${default}). A dot leads into an object."`
	OIDCClientSecret string   `kong:"-"`

	LDAPURL           []string `name:"ldap-url" placeholder:"URL" help:"ldaps:// or ldap:// URL of the directory, or of each of its replicas. Off unless given."`
	LDAPPlaintext     bool     `name:"ldap-plaintext" help:"Use an ldap:// URL without StartTLS, which sends passwords in the clear."`
	LDAPBindDN        string   `name:"ldap-bind-dn" placeholder:"DN" help:"Who searches the directory, with ROLLCALL_LDAP_BIND_PASSWORD (default: anonymous)."`
	LDAPBaseDN        string   `name:"ldap-base-dn" placeholder:"DN" help:"Where people are searched."`
	LDAPNameAttribute string   `name:"ldap-name-attribute" default:"uid" placeholder:"NAME" help:"Attribute with the name that a person types (default: ${default})."`
	LDAPUserFilter    string   `name:"ldap-user-filter" placeholder:"FILTER" help:"Filter that a person's entry must also match."`
	LDAPGroupBaseDN   string   `name:"ldap-group-base-dn" placeholder:"DN" help:"Where groups are searched (default: --ldap-base-dn)."`
	LDAPGroupFilter   string   `name:"ldap-group-filter" default:"(|(member={dn})(uniqueMember={dn})(memberUid={name}))" placeholder:"FILTER" help:"Filter for the groups of the person with {dn} and {name} (default: by member, uniqueMember and memberUid)."`
	LDAPBindPassword  string   `kong:"-"`

	SSOCACert  string        `name:"sso-ca-cert" placeholder:"FILE" help:"PEM authorities of both providers' certificates, in place of the system's."`
	SSORecheck time.Duration `name:"sso-recheck" default:"1m" help:"Time between questions to a provider about each person who is logged in."`
	SSOLease   time.Duration `name:"sso-lease" default:"15m" help:"Time after which such a person loses access if the provider has not confirmed them."`
}

// providers calls none of them, so a node starts while they are down.
func (s SSOSettings) providers() (p auth.Providers, err error) {
	p.Recheck, p.Lease = s.SSORecheck, s.SSOLease
	switch {
	case p.Recheck < time.Second || p.Lease < 3*p.Recheck:
		return p, errors.New("--sso-recheck must be 1s or more, and --sso-lease at least three times that")
	case s.OIDCIssuer == "" && s.OIDCRedirectURL != "", len(s.LDAPURL) == 0 && s.LDAPBaseDN != "":
		return p, errors.New("--oidc-redirect-url needs --oidc-issuer, and --ldap-base-dn needs --ldap-url")
	}
	trust, err := certs.Client(certs.Files{CA: s.SSOCACert})
	if err != nil {
		return p, fmt.Errorf("--sso-ca-cert: %w", err)
	}
	if s.OIDCIssuer != "" {
		p.OIDC, err = sso.NewOIDC(sso.OIDCOptions{
			Issuer: s.OIDCIssuer, ClientID: s.OIDCClientID, ClientSecret: s.OIDCClientSecret, RedirectURL: s.OIDCRedirectURL,
			Scopes: s.OIDCScopes, NameClaim: s.OIDCNameClaim, GroupsClaim: s.OIDCGroupsClaim, Roots: trust.RootCAs,
		})
		if err != nil {
			return p, fmt.Errorf("the --oidc-* flags: %w", err)
		}
	}
	if len(s.LDAPURL) > 0 {
		p.LDAP, err = sso.NewLDAP(sso.LDAPOptions{
			URLs: s.LDAPURL, Plaintext: s.LDAPPlaintext, Roots: trust.RootCAs, BindDN: s.LDAPBindDN, BindPassword: s.LDAPBindPassword,
			BaseDN: s.LDAPBaseDN, NameAttribute: s.LDAPNameAttribute, UserFilter: s.LDAPUserFilter,
			GroupBaseDN: s.LDAPGroupBaseDN, GroupFilter: s.LDAPGroupFilter,
		})
		if err != nil {
			return p, fmt.Errorf("the --ldap-* flags: %w", err)
		}
	}
	return p, nil
}
