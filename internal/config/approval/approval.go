// Package approval is where people see and decide the change requests of protected namespaces.
// It checks their rights. The store enforces the protection, and that nobody approves their own request.
package approval

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/config/planner"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// Manager shows and decides requests. Its Run method must be running.
type Manager struct {
	Store      *config.Store
	Hub        *listen.Hub
	Namespaces *config.Namespaces
	Logger     *slog.Logger
	// AllKnow fails unless every member, also one that is down, is known to apply a kind of command.
	AllKnow func(ctx context.Context, kind string) error
}

// Run closes the requests that have waited too long, while this node leads and until ctx ends.
func (m *Manager) Run(ctx context.Context) {
	clock.Every(ctx, time.Minute, func() {
		if !m.Store.Leading() {
			return
		}
		if err := m.Store.ExpireChanges(ctx); err != nil && ctx.Err() == nil {
			m.Logger.Warn("cannot close expired change requests", "error", err)
		}
	})
}

// Protect changes the protection of a namespace for an administrator. Only a person weakens one,
// and none begins while there are no logins, since no request could be approved.
func (m *Manager) Protect(ctx context.Context, who auth.Principal, c config.ProtectionChange) (config.Protection, error) {
	m.Store.Sync(ctx)
	protected, err := m.Store.Protections()
	_, already := protected[c.Namespace]
	switch {
	case err != nil:
	case c.Lift || len(c.Exempt) > 0 && already:
		err = auth.RequirePerson(who)
	case already:
	case who.Name() == "":
		err = fault.New(fault.Conflict, "approval.needs-logins")
	default:
		err = cmp.Or(m.Namespaces.Require(ctx, who, c.Namespace), m.AllKnow(ctx, config.ProtectKind))
	}
	if err != nil {
		return config.Protection{}, err
	}
	return m.Store.Protect(ctx, c)
}

// Filter selects requests.
type Filter struct {
	Namespace string `query:"namespace" short:"n" placeholder:"NAME" doc:"Only requests for this namespace."`
	All       bool   `query:"all" doc:"Also those that are closed."`
}

// List returns the requests that someone may see, the newest first.
func (m *Manager) List(ctx context.Context, who auth.Principal, f Filter) ([]config.ChangeRequest, error) {
	m.Store.Sync(ctx)
	list := m.Store.PendingChanges
	if f.All {
		list = m.Store.ChangeRequests
	}
	all, err := list()
	seen := []config.ChangeRequest{}
	for _, c := range all {
		c = c.AsOf(time.Now())
		inScope := slices.ContainsFunc(c.Namespaces, func(id string) bool { return browse.AnyOr(f.Namespace, id) })
		if inScope && (f.All || c.State == config.ChangePending) && m.maySee(who, c) {
			seen = append(seen, c)
		}
	}
	return seen, err
}

// maySee shows a request to its author, and to whoever may read all configs that it names.
func (m *Manager) maySee(who auth.Principal, c config.ChangeRequest) bool {
	readable := m.Store.ReadableBy(who)
	return c.Of(who.Name()) || !slices.ContainsFunc(c.Configs, func(key config.Key) bool { return !readable(key) })
}

func (m *Manager) planner() planner.Planner { return planner.Planner{Store: m.Store, Hub: m.Hub} }

// Shown is a request as one user sees it.
type Shown struct {
	config.ChangeRequest
	Plan *plan.Plan           `json:"plan,omitempty" doc:"What it will do, while it is pending."`
	May  []config.ChangeState `json:"may,omitempty" doc:"The states to which the caller may take it."`
	// Refusal is why Approved is not among them.
	Refusal message.Message `json:"refusal,omitzero" required:"false" doc:"Why the caller may not approve it."`
	// OutOfTouch means that the node cannot tell whether this is still so.
	OutOfTouch bool `json:"outOfTouch,omitempty"`
}

// Show returns a request with its plan, or config.ErrNoChange.
func (m *Manager) Show(ctx context.Context, who auth.Principal, id uint64, showSecrets bool) (Shown, error) {
	inTouch := m.Store.Sync(ctx)
	r, err := m.find(who, id)
	shown := Shown{ChangeRequest: r.ChangeRequest, OutOfTouch: !inTouch}
	if err != nil || r.State != config.ChangePending {
		return shown, err
	}
	choices := []config.ChangeState{config.ChangeApproved, config.ChangeForced, r.refusalBy(who)}
	if shown.Plan, err = m.planner().Show(ctx, who, r.body, showSecrets); err != nil { // It can still be rejected.
		shown.Refusal, choices = fault.From(err).Worded(), choices[2:]
	}
	for _, to := range choices {
		switch err := m.allow(who, r, to); {
		case err == nil:
			shown.May = append(shown.May, to)
		case to == config.ChangeApproved:
			shown.Refusal = fault.From(err).Worded()
		}
	}
	return shown, nil
}

// A request has what it takes to show or decide one.
type request struct {
	config.ChangeRequest
	body config.ChangeBody
	// guarded are its namespaces, and those that have been protected since.
	guarded []string
}

func (m *Manager) find(who auth.Principal, id uint64) (request, error) {
	c, body, err := m.Store.ChangeRequest(id)
	protected, unread := m.Store.Protections()
	if err := cmp.Or(err, unread); err != nil {
		return request{}, err
	}
	if !m.maySee(who, c) {
		return request{}, config.ErrNoChange.With("approval.no-change", id)
	}
	r := request{ChangeRequest: c.AsOf(time.Now()), body: body, guarded: slices.Clone(c.Namespaces)}
	for _, key := range body.Keys {
		if _, is := protected[key.Namespace]; is && !slices.Contains(r.guarded, key.Namespace) {
			r.guarded = append(r.guarded, key.Namespace)
		}
	}
	return r, nil
}
