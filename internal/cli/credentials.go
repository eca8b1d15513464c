package cli

import (
	"errors"
	"net/http"
)

// credentials has the flags that say who is calling. Secrets are never flags,
// since any user of the machine can read a command line.
type credentials struct {
	Username string `placeholder:"NAME" help:"User whose password is in ROLLCALL_PASSWORD. ROLLCALL_TOKEN can stand for both."`
}

// authenticate adds the caller's credentials to a request about to be sent.
func (c *credentials) authenticate(r *http.Request, _ *http.Transport) error {
	token, tokenErr := secret("ROLLCALL_TOKEN")
	password, passwordErr := secret("ROLLCALL_PASSWORD")
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	} else if c.Username != "" {
		r.SetBasicAuth(c.Username, password)
	}
	return errors.Join(tokenErr, passwordErr)
}
