package api

import (
	"context"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// Names travel as parameters, not in the path: they may hold slashes and dots.
type (
	userInput struct {
		User string `query:"user" required:"true"`
	}
	roleInput struct {
		Role string `query:"role" required:"true"`
	}
	memberInput struct {
		Role string `query:"role" required:"true"`
		User string `query:"user" required:"true"`
	}
	permissionInput struct {
		Role     string      `query:"role" required:"true"`
		Resource string      `query:"resource" required:"true" example:"shop:CART:config/*"`
		Action   auth.Action `query:"action" required:"true" enum:"r,w,rw"`
	}
	enforcedInput struct {
		Namespace string `query:"namespace" required:"true"`
	}
	loginRequest struct {
		Username string `json:"username"`
		Password string `json:"password"`
	}
	newPassword struct {
		Password string `json:"password"`
	}
	passwordInput struct {
		User string `query:"user" required:"true"`
		Body newPassword
	}
	rotateInput struct {
		Overlap Duration `query:"overlap" default:"-1s" doc:"How long earlier tokens still work. 0s ends them at once; a negative time lets them expire."`
	}
	reportInput struct {
		Since Duration `query:"since" doc:"Leave out what was last seen longer ago than this, such as 1h."`
	}
)

func (in *permissionInput) permission() auth.Permission {
	return auth.Permission{Resource: in.Resource, Action: in.Action}
}

func (s *Server) accessRoutes() {
	s.loginRoutes()
	s.userRoutes()
	s.roleRoutes()
	s.observeRoutes()
}

func (s *Server) loginRoutes() {
	handle(s, Route{
		Pattern: "POST /auth/login", Access: Public, ID: "log-in", Summary: "Exchange a name and a password for a token",
		MaxBody: 4 << 10,
	}, func(ctx context.Context, caller auth.Caller, in *struct{ Body loginRequest }) (auth.Session, error) {
		caller.Credentials = auth.Credentials{Username: in.Body.Username, Password: in.Body.Password}
		return s.ops.Access.Login(ctx, caller)
	})
	handle(s, Route{
		Pattern: "GET /auth/whoami", Access: Filtered, ID: "who-am-i", Summary: "Describe the caller",
	}, func(ctx context.Context, caller auth.Caller, _ *struct{}) (ops.Identity, error) {
		return s.ops.Access.WhoAmI(ctx, caller)
	})
	handleChange(s, Route{
		Pattern: "POST /auth/keys", Access: Admin, ID: "rotate-key", Summary: "Replace the key that signs tokens",
	}, func(ctx context.Context, caller auth.Caller, in *rotateInput) error {
		if in.Overlap.Duration < 0 {
			return s.ops.Access.RotateKey(ctx, caller, nil)
		}
		return s.ops.Access.RotateKey(ctx, caller, &in.Overlap.Duration)
	})
}

func (s *Server) userRoutes() {
	handle(s, Route{
		Pattern: "GET /users", Access: Admin, ID: "list-users", Summary: "List the users",
	}, func(ctx context.Context, caller auth.Caller, _ *struct{}) ([]auth.User, error) {
		return s.ops.Access.Users(ctx, caller)
	})
	handleChange(s, Route{
		Pattern: "POST /users", Access: Admin, ID: "create-user", Summary: "Add a user",
	}, func(ctx context.Context, caller auth.Caller, in *struct{ Body ops.NewUser }) error {
		return s.ops.Access.CreateUser(ctx, caller, in.Body)
	})
	handleChange(s, Route{
		Pattern: "PUT /users/password", Access: Filtered, ID: "set-password", Summary: "Change a password",
		Description: "Users may also change their own. The user's tokens and subscriptions end.",
	}, func(ctx context.Context, caller auth.Caller, in *passwordInput) error {
		return s.ops.Access.SetPassword(ctx, caller, in.User, in.Body.Password)
	})
	handleChange(s, Route{
		Pattern: "DELETE /users", Access: Admin, ID: "delete-user", Summary: "Remove a user",
	}, func(ctx context.Context, caller auth.Caller, in *userInput) error {
		return s.ops.Access.DeleteUser(ctx, caller, in.User)
	})
}

func (s *Server) roleRoutes() {
	handle(s, Route{
		Pattern: "GET /roles", Access: Admin, ID: "list-roles", Summary: "List the roles with their members and permissions",
	}, func(ctx context.Context, caller auth.Caller, _ *struct{}) ([]auth.Role, error) {
		return s.ops.Access.Roles(ctx, caller)
	})
	handleChange(s, Route{
		Pattern: "DELETE /roles", Access: Admin, ID: "delete-role", Summary: "Take a role from everyone and drop its permissions",
	}, func(ctx context.Context, caller auth.Caller, in *roleInput) error {
		return s.ops.Access.DeleteRole(ctx, caller, in.Role)
	})
	handleChange(s, Route{
		Pattern: "POST /roles/members", Access: Admin, ID: "give-role", Summary: "Give a user a role",
	}, func(ctx context.Context, caller auth.Caller, in *memberInput) error {
		return s.ops.Access.Bind(ctx, caller, in.Role, in.User)
	})
	handleChange(s, Route{
		Pattern: "DELETE /roles/members", Access: Admin, ID: "take-role", Summary: "Take a role from a user",
	}, func(ctx context.Context, caller auth.Caller, in *memberInput) error {
		return s.ops.Access.Unbind(ctx, caller, in.Role, in.User)
	})
	handleChange(s, Route{
		Pattern: "POST /roles/permissions", Access: Admin, ID: "grant", Summary: "Add a permission to a role",
	}, func(ctx context.Context, caller auth.Caller, in *permissionInput) error {
		return s.ops.Access.Grant(ctx, caller, in.Role, in.permission())
	})
	handleChange(s, Route{
		Pattern: "DELETE /roles/permissions", Access: Admin, ID: "revoke", Summary: "Remove a permission from a role",
	}, func(ctx context.Context, caller auth.Caller, in *permissionInput) error {
		return s.ops.Access.Revoke(ctx, caller, in.Role, in.permission())
	})
}

func (s *Server) observeRoutes() {
	handle(s, Route{
		Pattern: "GET /auth/report", Access: Admin, ID: "access-report", Summary: "List the calls that only observe mode let through",
	}, func(ctx context.Context, caller auth.Caller, in *reportInput) (ops.AccessReport, error) {
		var since time.Time
		if in.Since.Duration > 0 {
			since = time.Now().Add(-in.Since.Duration)
		}
		return s.ops.Access.Report(ctx, caller, since)
	})
	handleChange(s, Route{
		Pattern: "PUT /auth/enforced", Access: Admin, ID: "enforce-namespace", Summary: "Refuse calls in a namespace in observe mode too",
	}, func(ctx context.Context, caller auth.Caller, in *enforcedInput) error {
		return s.ops.Access.Enforce(ctx, caller, in.Namespace, true)
	})
	handleChange(s, Route{
		Pattern: "DELETE /auth/enforced", Access: Admin, ID: "observe-namespace", Summary: "Go back to observing a namespace",
	}, func(ctx context.Context, caller auth.Caller, in *enforcedInput) error {
		return s.ops.Access.Enforce(ctx, caller, in.Namespace, false)
	})
}
