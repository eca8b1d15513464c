package auth

import "github.com/rollcall-registry/rollcall/internal/base/fault"

// Why a caller is refused. The codes also label the metrics and the report.
var (
	ErrNoCredentials = fault.Define(fault.Unauthenticated, "no-credentials")
	ErrWrongPassword = fault.Define(fault.Unauthenticated, "wrong-password")
	ErrTokenInvalid  = fault.Define(fault.Unauthenticated, "token-invalid")
	ErrTokenExpired  = fault.Define(fault.Unauthenticated, "token-expired")
	ErrRevoked       = fault.Define(fault.Unauthenticated, "login-revoked")
	ErrNoRight       = fault.Define(fault.Forbidden, "no-right")
	ErrThrottled     = fault.Define(fault.Throttled, "login-throttled")
	ErrBusy          = fault.Define(fault.Throttled, "login-busy")
	ErrNotReady      = fault.Define(fault.Unavailable, "users-not-loaded")
)
