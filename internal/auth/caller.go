// Package auth decides who may do what.
package auth

import "net/netip"

// Client describes the program at the other end. All but Remote and ConnID is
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
}
