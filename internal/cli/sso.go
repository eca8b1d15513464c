package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type ssoCmd struct {
	Status ssoStatusCmd `cmd:"" help:"List the providers, mappings and trusts, and check that each provider answers."`
	Map    ssoMapCmd    `cmd:"" help:"Give a role to the members of a provider's group."`
	Unmap  ssoUnmapCmd  `cmd:"" help:"Take a role from a provider's group."`
	Trust  ssoTrustCmd  `cmd:"" help:"Accept a platform's JWTs as passwords of the user jwt.NAME."`
}

type ssoStatusCmd struct{ remote }

func (c *ssoStatusCmd) Run(ctx context.Context, t *terminal) error {
	status, err := report(ctx, t, &c.remote, ops.SSOStatus, ops.None{}, func(s auth.SSOStatus) {
		var providers, mappings, trusts [][]any
		for _, p := range s.Providers {
			providers = append(providers, []any{p.Kind, p.Address, cmp.Or(p.Problem, "answers")})
		}
		for _, m := range s.Mappings {
			mappings = append(mappings, []any{m.Role, m.Provider, m.Group})
		}
		for _, trust := range s.Trusts {
			trusts = append(trusts, []any{
				trust.Username, strings.Join(trust.Roles, ","), trust.Issuer, trust.Audience, strings.Join(trust.Conditions(), " "), cmp.Or(trust.Problem, "known"),
			})
		}
		if len(providers) == 0 {
			t.printf("this node has neither --oidc-issuer nor --ldap-url")
		} else {
			t.table("PROVIDER\tADDRESS\tSTATE", providers)
			t.printf("people are confirmed every %v, and lose access after %v without that", time.Duration(s.RecheckSeconds)*time.Second, time.Duration(s.LeaseSeconds)*time.Second)
		}
		if len(mappings) > 0 {
			t.printf("")
			t.table("ROLE\tPROVIDER\tGROUP", mappings)
		}
		if len(trusts) > 0 {
			t.printf("")
			t.table("USER\tROLES\tISSUER\tAUDIENCE\tCLAIMS\tKEYS", trusts)
		}
	})
	if slices.ContainsFunc(status.Providers, func(p auth.ProviderStatus) bool { return p.Problem != "" }) ||
		slices.ContainsFunc(status.Trusts, func(trust auth.TrustStatus) bool { return trust.Problem != "" }) {
		return errors.New("the node cannot use every provider and issuer")
	}
	return err
}

type ssoMapCmd struct{ request[ops.GroupRole] }

func (c *ssoMapCmd) Run(ctx context.Context, t *terminal) error {
	return change(ctx, t, &c.remote, ops.MapGroup, c.In, "gave role %s to the %s group %s", c.In.Role, c.In.Provider, c.In.Group)
}

type ssoUnmapCmd struct{ request[ops.GroupRole] }

func (c *ssoUnmapCmd) Run(ctx context.Context, t *terminal) error {
	return change(ctx, t, &c.remote, ops.UnmapGroup, c.In, "took role %s from the %s group %s", c.In.Role, c.In.Provider, c.In.Group)
}

type ssoTrustCmd struct {
	Name       string   `arg:"" help:"Name of the trust."`
	Role       []string `required:"" sep:"none" placeholder:"ROLE" help:"Role of the user. Repeat it for several."`
	Issuer     string   `required:"" placeholder:"URL" help:"The claim iss. The nodes read the issuer's keys from there."`
	Audience   string   `required:"" placeholder:"TEXT" help:"What the claim aud must hold. Choose one that only this cluster uses."`
	Subject    string   `placeholder:"PATTERN" help:"What the claim sub must match. * is any text."`
	Claim      []string `sep:"none" placeholder:"NAME=PATTERN" help:"What another claim must match. Repeat it for several."`
	IssuerCA   string   `name:"issuer-ca" xor:"keys" placeholder:"FILE" help:"PEM authorities of the issuer's certificate, in place of the system's."`
	IssuerKeys string   `xor:"keys" placeholder:"FILE" help:"The issuer's public keys as a JWKS document, if the nodes cannot call it."`
	remote
}

func (*ssoTrustCmd) Help() string {
	return "It replaces a trust of the same name. `rollcall user delete jwt.NAME` removes it."
}

func (c *ssoTrustCmd) Run(ctx context.Context, t *terminal) error {
	claims, err := auth.ParseClaims(c.Subject, c.Claim)
	trust := auth.Trust{Issuer: c.Issuer, Audience: c.Audience, Claims: claims}
	if err == nil && c.IssuerCA != "" {
		trust.CA, err = readTrimmed(c.IssuerCA)
	}
	if err == nil && c.IssuerKeys != "" {
		trust.Keys, err = readTrimmed(c.IssuerKeys)
	}
	if err != nil {
		return err
	}
	return show(ctx, t, &c.remote, ops.PutTrust, ops.Body(auth.NamedTrust{Name: c.Name, Roles: c.Role, Trust: trust}), func(saved auth.TrustStatus) {
		t.printf("programs can log in as %s, with such a JWT as the password", saved.Username)
		if saved.Problem != "" {
			t.warnf("the node cannot read the issuer's keys now: %s", saved.Problem)
		}
	})
}
