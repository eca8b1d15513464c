package ops

import (
	"github.com/rollcall-registry/rollcall/internal/auth"
)

// AuthMode is how this node treats callers without the right. It is no secret.
func (o *Ops) AuthMode() auth.Mode { return o.domain.Users.Mode() }

// LoginRequest is a user's name and password.
type LoginRequest struct {
	Username string `json:"username"`
	Password string `json:"password"`
}

// Login exchanges a name and a password for a token.
var Login = declare(Spec{
	Access: Public, Route: "POST /auth/login", ID: "log-in", Summary: "Exchange a name and a password for a token",
	MaxBody: loginBody,
}, func(c call, in WithBody[LoginRequest]) (auth.Session, error) {
	c.caller.Credentials = auth.Credentials{Username: in.Body.Username, Password: in.Body.Password}
	return c.Users.Login(c, c.caller)
})

// LoginApplication is Login with the caller's credentials, for an SDK, which must not fail where it needs no login.
var LoginApplication = declare(Spec{Access: Public}, func(c call, _ None) (auth.Session, error) {
	return c.Users.LoginOrGuest(c, c.caller)
})

// OpenSession is Login for a person, who may log out again.
var OpenSession = declare(Spec{Access: Public}, func(c call, in auth.Credentials) (auth.Session, error) {
	return c.Users.OpenSession(c, auth.Caller{Client: c.caller.Client, Credentials: in})
})

// EndSession ends the session whose token the caller holds, on every node.
var EndSession = declareChange(Spec{Access: Public}, func(c call, _ None) error {
	return c.Users.EndSession(c, c.caller)
})

// Identity is who the server takes a caller for.
type Identity struct {
	auth.User
	Mode auth.Mode `json:"mode" enum:"on,observe,off"`
}

// WhoAmI describes the caller. On an open server that is a nameless administrator.
var WhoAmI = declare(Spec{
	Access: Filtered, Route: "GET /auth/whoami", ID: "who-am-i", Summary: "Describe the caller",
}, func(c call, _ None) (Identity, error) {
	user, known := c.Users.User(c.who.Name())
	if !known {
		user = auth.User{Roles: []string{}, Admin: c.Users.Mode() == auth.Off}
	}
	return Identity{User: user, Mode: c.Users.Mode()}, nil
})

// MyRights returns what the caller may do, so that a page offers only what will work.
var MyRights = declare(Spec{Access: Filtered}, func(c call, _ None) (auth.Rights, error) { return auth.RightsOf(c.who), nil })

// KeyRotation is the request of RotateKey.
type KeyRotation struct {
	Overlap Duration `query:"overlap" default:"-1s" placeholder:"DURATION" doc:"How long earlier tokens still work. 0s ends them at once; a negative time, the default, lets them expire."`
}

// RotateKey replaces the key that signs tokens.
var RotateKey = declareChange(Spec{
	Access: Admin, Route: "POST /auth/keys", ID: "rotate-key", Summary: "Replace the key that signs tokens",
}, func(c call, in KeyRotation) error {
	return c.Users.RotateKey(c.accessChange(), in.Overlap.Duration)
})

// ReportQuery is the request of ReportAccess.
type ReportQuery struct {
	Since Duration `query:"since" placeholder:"DURATION" doc:"Only what was seen within this time, such as 1h."`
}

// AccessReport says who would be refused what, and where refusals are real already.
type AccessReport struct {
	Mode     auth.Mode `json:"mode" enum:"on,observe,off"`
	Enforced []string  `json:"enforced"`
	auth.Report
}

// ReportAccess gathers from all nodes what observe mode has let through.
var ReportAccess = declare(Spec{
	Access: Admin, Route: "GET /auth/report", ID: "access-report", Summary: "List the calls that only observe mode let through",
}, func(c call, in ReportQuery) (AccessReport, error) {
	return AccessReport{Mode: c.Users.Mode(), Enforced: c.Users.Enforced(), Report: c.Users.Report(c, ago(in.Since))}, nil
})

// Enforcement names the namespace of Enforce or Observe.
type Enforcement struct {
	Namespace string `query:"namespace" required:"true" arg:"" doc:"Namespace id."`
}

// Enforce has observe mode refuse calls in a namespace.
var Enforce = declareChange(Spec{
	Access: Admin, Route: "PUT /auth/enforced", ID: "enforce-namespace", Summary: "Refuse calls in a namespace in observe mode too",
}, func(c call, in Enforcement) error { return c.Users.Enforce(c.accessChange(), in.Namespace, true) })

// Observe undoes Enforce.
var Observe = declareChange(Spec{
	Access: Admin, Route: "DELETE /auth/enforced", ID: "observe-namespace", Summary: "Go back to observing a namespace",
}, func(c call, in Enforcement) error { return c.Users.Enforce(c.accessChange(), in.Namespace, false) })
