package cli

import (
	"net/http"
	"os"
)

// credentials has the flags that say who is calling. Secrets are never flags,
// since any user of the machine can read a command line.
type credentials struct {
	Username string `placeholder:"NAME" help:"User whose password is in ROLLCALL_PASSWORD. ROLLCALL_TOKEN can stand for both."`
}

// authenticate adds the caller's credentials to a request about to be sent.
func (c *credentials) authenticate(r *http.Request, _ *http.Transport) error {
	if token := os.Getenv("ROLLCALL_TOKEN"); token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	} else if c.Username != "" {
		r.SetBasicAuth(c.Username, os.Getenv("ROLLCALL_PASSWORD"))
	}
	return nil
}
