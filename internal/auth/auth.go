// Package auth decides who may do what. Every operation begins in ops.Operation.Do, which has
// the Gate identify the caller and asks the resulting Principal for the right. check.go answers both.
package auth

import (
	"context"
	"net/netip"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

// Client describes the program at the other end. All but Remote, ConnID and Registers is
// what it says of itself.
type Client struct {
	// ConnID names its gRPC connection. It is empty for HTTP.
	ConnID string `json:"connId,omitempty"`
	// Remote is the socket's address, or the one that a trusted proxy reported.
	Remote netip.AddrPort `json:"remote,omitzero"`
	// IP is the address it declares, else that of Remote.
	IP     string            `json:"ip,omitempty"`
	App    string            `json:"app,omitempty"`
	Agent  string            `json:"agent,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// Registers is the name that it registers under, if it gives none and that is unambiguous.
	Registers string `json:"registers,omitempty"`
}

// Credentials are a token, or a name and a password, or nothing.
type Credentials struct {
	Token    string `json:"-"`
	Username string `json:"-"`
	Password string `json:"-"`
}

// Caller is whoever makes a request, as a protocol found them.
type Caller struct {
	Client
	Credentials
	// Operator is set for administration, to which observe mode makes no exception.
	Operator bool `json:"-"`
}

// Action is what a caller wants to do with a resource.
type Action string

// The actions.
const (
	Read  Action = "r"
	Write Action = "w"
	// Approve is deciding another's change in a protected namespace. ReadWrite does not include it.
	Approve Action = "approve"
	// Secret, together with Read, is reading a secret config. ReadWrite does not include it, and observe mode makes no exception.
	Secret Action = "secret"
)

// Area is the part of the product that a resource belongs to.
type Area string

// The areas.
const (
	Config Area = "config"
	Naming Area = "naming"
	Lock   Area = "lock"
)

// LockResource is the lock with that key. Clients name no namespace or group for
// a lock, so it counts as in the default namespace, and in all of its groups.
func LockResource(key string) Resource {
	return Resource{Area: Lock, Namespace: defaultNamespace, Name: key}
}

// Resource is one config, service or lock. An empty Group or Name stands for all.
type Resource struct {
	Area      Area   `json:"area"`
	Namespace string `json:"namespace"`
	Group     string `json:"group"`
	Name      string `json:"name"`
}

// Gate is the check at the start of every operation.
type Gate interface {
	// Identify finds out who is calling, or refuses the caller.
	Identify(ctx context.Context, caller Caller) (Principal, error)
}

// Principal is an identified caller. Each method asks about the rights as they
// are now, so a subscription keeps its Principal and asks before each push.
// The methods are cheap and never block.
type Principal interface {
	// Name is the user's name for the record, or "" if nobody logged in.
	Name() string
	// Require refuses an application's action without the right.
	Require(action Action, resource Resource) error
	// Operate is Require for what only operators do, such as editing or draining
	// an instance: it needs a login also where refusals are only observed.
	Operate(action Action, resource Resource) error
	// Can is the silent form of Require, for filtering lists.
	Can(action Action, resource Resource) bool
	// RequireAdmin refuses everyone but administrators.
	RequireAdmin() error
}

// Open is the Gate of a server without logins: anyone may do anything.
type Open struct{}

// Identify implements Gate.
func (Open) Identify(context.Context, Caller) (Principal, error) { return anyone{}, nil }

type anyone struct{}

func (anyone) Name() string                   { return "" }
func (anyone) Require(Action, Resource) error { return nil }
func (anyone) Operate(Action, Resource) error { return nil }
func (anyone) Can(Action, Resource) bool      { return true }
func (anyone) RequireAdmin() error            { return nil }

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
