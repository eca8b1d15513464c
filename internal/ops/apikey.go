package ops

import "github.com/rollcall-registry/rollcall/internal/auth"

// ListKeys lists the API keys, without their passwords.
var ListKeys = declare(Spec{
	Access: Admin, Route: "GET /keys", ID: "list-api-keys", Summary: "List the API keys",
}, func(c call, _ None) ([]auth.Key, error) { return c.Users.Keys(c), nil })

// NewKey is the request of CreateKey.
type NewKey struct {
	Name      string   `query:"name" required:"true" arg:"" doc:"Name of the key. A second key of the same name works beside the first, for a rotation."`
	Roles     []string `query:"role" name:"role" placeholder:"ROLE" doc:"Roles of the key. A second key has those of the first."`
	ExpiresIn Duration `query:"expiresIn" placeholder:"DURATION" doc:"Time for which the key works, such as 90d. Without it, until it is revoked."`
}

// CreateKey returns the only copy of the key's password.
var CreateKey = declare(Spec{
	Access: Admin, Route: "POST /keys", ID: "create-api-key", Summary: "Make an API key",
	Description: "The answer has a user name and a password for any SDK, and is the only time that the password is shown. A key cannot make keys.",
}, func(c call, in NewKey) (auth.IssuedKey, error) {
	return c.Users.CreateKey(c.accessChange(), c.who, in.Name, in.Roles, in.ExpiresIn.Duration)
})

// KeyRevocation is the request of RevokeKey.
type KeyRevocation struct {
	Name string `query:"name" required:"true" arg:"" doc:"Name of the key."`
	ID   string `query:"id" arg:"" optional:"" doc:"ID of one of two keys of that name. Without it, both are revoked."`
}

// RevokeKey ends a key, its tokens and its pushes.
var RevokeKey = declareChange(Spec{
	Access: Admin, Route: "DELETE /keys", ID: "revoke-api-key", Summary: "Revoke an API key",
	Description: "Its tokens and subscriptions end with it.",
}, func(c call, in KeyRevocation) error { return c.Users.RevokeKey(c.accessChange(), in.Name, in.ID) })
