// Package sso asks others who someone is: an OpenID provider, an LDAP server, or a platform
// that signs JWTs. It stores nothing, and knows no users or roles: that is for package auth.
package sso

import (
	"errors"
	"time"
)

// timeout bounds one request to an issuer, and all the talk with one LDAP server.
const timeout = 5 * time.Second

// ErrRefused is the other side's verdict. After any other error nothing is known.
var ErrRefused = errors.New("refused")

// A Person is someone as a provider describes them.
type Person struct {
	// Subject stays through a change of name, and never passes to someone else.
	Subject string   `json:"subject"`
	Name    string   `json:"name"`
	Groups  []string `json:"groups,omitempty"`
	// RefreshToken is what an OpenID provider needs to be asked again.
	RefreshToken string `json:"refreshToken,omitempty"`
}
