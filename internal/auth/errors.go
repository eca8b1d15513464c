package auth

import "github.com/rollcall-registry/rollcall/internal/base/fault"

// Why a caller is refused. The codes also label the metrics and the report.
var (
	ErrNoCredentials = fault.Sentinel(fault.Unauthenticated, "no-credentials", "this call needs a login: send a token, or a user name and password")
	ErrWrongPassword = fault.Sentinel(fault.Unauthenticated, "wrong-password", "wrong user name or password")
	ErrTokenInvalid  = fault.Sentinel(fault.Unauthenticated, "token-invalid", "this cluster did not sign the token, or has retired the key: log in again")
	ErrTokenExpired  = fault.Sentinel(fault.Unauthenticated, "token-expired", "the token has expired: log in again")
	ErrRevoked       = fault.Sentinel(fault.Unauthenticated, "login-revoked", "the user logged out, was removed or has a new password: log in again")
	ErrNoRight       = fault.Sentinel(fault.Forbidden, "no-right", "the user lacks the right")
	ErrThrottled     = fault.Sentinel(fault.Throttled, "login-throttled", "too many failed logins: check the user name and password, and wait before trying again")
	ErrBusy          = fault.Sentinel(fault.Throttled, "login-busy", "too many passwords are waiting to be checked: try again shortly")
	ErrNotReady      = fault.Sentinel(fault.Unavailable, "users-not-loaded", "this node does not have the users yet")
)
