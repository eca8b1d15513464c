package ops

import (
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/auth/sso"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// loginBody has room for a JWT or a provider's code.
func loginBody(config.Limits) int64 { return auth.MaxJWT + 4<<10 }

// OIDCLoginURL is the console's page that leads to the OpenID provider, or "". It is no secret.
func (o *Ops) OIDCLoginURL() string { return o.domain.Users.OIDCLoginURL() }

// BeginBrowserLogin starts a login at the OpenID provider for the console.
var BeginBrowserLogin = declare(Spec{Access: Public}, func(c call, _ None) (auth.OIDCLogin, error) {
	return c.Users.BeginOIDC(c, sso.Attempt.State)
})

// CommandLogin is the request of BeginCommandLogin.
type CommandLogin struct {
	Port uint16 `query:"port" doc:"Port of 127.0.0.1 to which the console sends the browser on, with code and state. Without it the console shows the code."`
}

// BeginCommandLogin starts a login at the OpenID provider for a program that a person runs.
var BeginCommandLogin = declare(Spec{
	Access: Public, Route: "POST /auth/oidc/begin", ID: "begin-oidc-login", Summary: "Begin a login at the OpenID provider",
}, func(c call, in CommandLogin) (auth.OIDCLogin, error) {
	return c.Users.BeginOIDC(c, func(a sso.Attempt) string { return a.CommandState(in.Port) })
})

// OIDCCode is the provider's answer to a login, with that login's secret.
type OIDCCode struct {
	Secret string `json:"secret"`
	Code   string `json:"code"`
}

// FinishOIDCLogin ends a login that any node began.
var FinishOIDCLogin = declare(Spec{
	Access: Public, Route: "POST /auth/oidc/finish", ID: "finish-oidc-login", Summary: "Exchange the OpenID provider's code for a token", MaxBody: loginBody,
}, func(c call, in WithBody[OIDCCode]) (auth.Session, error) {
	return c.Users.FinishOIDC(c, auth.Caller{Client: c.caller.Client}, in.Body.Secret, in.Body.Code)
})

// SSOStatus lists the providers, mappings and trusts.
var SSOStatus = declare(Spec{
	Access: Admin, Route: "GET /sso", ID: "sso-status", Summary: "List the providers, mappings of groups and trusts",
	Description: "The node calls each provider and issuer to see that it answers.",
}, func(c call, _ None) (auth.SSOStatus, error) { return c.Users.SSOStatus(c), nil })

// GroupRole names a mapping.
type GroupRole struct {
	Role     string `query:"role" required:"true" arg:"" doc:"Role name."`
	Provider string `query:"provider" required:"true" enum:"oidc,ldap" arg:"" doc:"oidc or ldap."`
	Group    string `query:"group" required:"true" arg:"" doc:"The group as the OpenID provider spells it, the DN of an LDAP group, or * for everyone there."`
}

// MapGroup gives a role to the members of a provider's group.
var MapGroup = declareChange(Spec{
	Access: Admin, Route: "PUT /sso/mappings", ID: "map-group", Summary: "Give a role to the members of a provider's group",
}, func(c call, in GroupRole) error { return c.Users.Map(c.accessChange(), c.who, auth.Mapping(in)) })

// UnmapGroup undoes MapGroup.
var UnmapGroup = declareChange(Spec{
	Access: Admin, Route: "DELETE /sso/mappings", ID: "unmap-group", Summary: "Take a role from a provider's group",
}, func(c call, in GroupRole) error { return c.Users.Unmap(c.accessChange(), auth.Mapping(in)) })

// PutTrust lets a platform's JWTs log in.
var PutTrust = declare(Spec{
	Access: Admin, Route: "PUT /sso/trusts", ID: "put-trust", Summary: "Accept a platform's JWTs as passwords of the user jwt.NAME",
	Description: "It replaces a trust of that name. Delete the user to remove the trust.",
}, func(c call, in WithBody[auth.NamedTrust]) (auth.TrustStatus, error) {
	return c.Users.PutTrust(c.accessChange(), c.who, in.Body)
})
