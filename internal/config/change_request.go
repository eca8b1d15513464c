package config

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/plan"
	"github.com/rollcall-registry/rollcall/internal/quota"
)

// The errors about change requests.
var (
	ErrNoChange      = fault.Define(fault.NotFound, "change-not-found")
	ErrChangeClosed  = fault.Define(fault.Conflict, "change-closed")
	ErrOwnChange     = fault.Define(fault.Forbidden, "own-change")
	ErrAwaitApproval = fault.Define(fault.Conflict, "awaits-approval")
)

// AwaitingError is the ErrAwaitApproval of one request. It is an error so that no caller takes the change for done.
type AwaitingError struct {
	Err error
	ID  uint64
}

func (a AwaitingError) Error() string { return a.Err.Error() }

func (a AwaitingError) Unwrap() error { return a.Err }

// The bounds on change requests.
const (
	// ChangeLifetime is how long a request waits for its decision.
	ChangeLifetime = 7 * 24 * time.Hour
	// maxPending and maxPendingBytes hold for each namespace. A single request may be larger.
	maxPending      = 100
	maxPendingBytes = 64 << 20
	// keptClosed is how many decided requests are remembered, without their content.
	keptClosed = 1000
	// namedConfigs is how many of its configs a request remembers.
	namedConfigs = 100
)

// A ChangeState says where a request stands.
type ChangeState string

// The states. Only the first is left again.
const (
	ChangePending   ChangeState = "pending"
	ChangeApproved  ChangeState = "approved"
	ChangeForced    ChangeState = "forced" // It was applied by breaking the glass.
	ChangeRejected  ChangeState = "rejected"
	ChangeWithdrawn ChangeState = "withdrawn"
	ChangeVoid      ChangeState = "void" // What it rested on has moved.
	ChangeExpired   ChangeState = "expired"
)

// Worded implements message.Source.
func (s ChangeState) Worded() message.Message { return message.New("changestate." + string(s)) }

// Applied reports whether the change took effect.
func (s ChangeState) Applied() bool { return s == ChangeApproved || s == ChangeForced }

// A ChangeRequest is a change that waits, or has waited, for approval. It holds no content.
type ChangeRequest struct {
	ID         uint64      `json:"id"`
	State      ChangeState `json:"state" enum:"pending,approved,forced,rejected,withdrawn,void,expired"`
	Kind       string      `json:"kind" enum:"write,move,purge" doc:"A write of configs, a move of a rollout, or a purge of history."`
	Namespaces []string    `json:"namespaces" doc:"The protected namespaces that it changes."`
	Configs    []Key       `json:"configs" doc:"The first 100 that it changes."`
	More       int         `json:"more,omitempty" doc:"How many others it changes."`
	Totals     plan.Totals `json:"totals"`
	By         Author      `json:"by"`
	KeyMaker   string      `json:"keyMaker,omitempty" doc:"Who made the API key with which it was requested."`
	Requested  time.Time   `json:"requested"`
	Expires    time.Time   `json:"expires"`

	Closed   time.Time     `json:"closed,omitzero"`
	ClosedBy string        `json:"closedBy,omitempty"`
	Reason   message.Coded `json:"reason,omitzero" doc:"The words of whoever decided, or why it is void."`
}

// Count is the number of configs that it changes.
func (c ChangeRequest) Count() int { return len(c.Configs) + c.More }

// AsOf returns the request as expired once its time is over, which the log notes a little later.
func (c ChangeRequest) AsOf(now time.Time) ChangeRequest {
	if c.State == ChangePending && now.After(c.Expires) {
		c.State, c.Closed = ChangeExpired, c.Expires
	}
	return c
}

// Of reports whether a user made the request, in person or through an API key.
func (c ChangeRequest) Of(user string) bool {
	return user == c.By.User || c.KeyMaker != "" && user == c.KeyMaker
}

// MayApprove refuses a user who is not certainly another than the requester.
func (c ChangeRequest) MayApprove(user string) error {
	switch {
	case user == "" || c.By.User == "":
		return ErrOwnChange.With("approval.anonymous", c.ID)
	case strings.EqualFold(user, c.By.User) || strings.EqualFold(user, c.KeyMaker): // A directory may ignore the case of names.
		return ErrOwnChange.With("approval.own", c.ID)
	case auth.Namesakes(user, c.By.User) || auth.Namesakes(user, c.KeyMaker):
		return ErrOwnChange.With("sso.namesake", c.ID, user)
	}
	return nil
}

// A Command is what a request will do, exactly as it was tried. One of Write, Move and Purge is set.
type Command struct {
	Write *Write        `json:"write,omitempty"`
	Move  *Move         `json:"move,omitempty"`
	Purge *purgeCommand `json:"purge,omitempty"`
}

// The kinds of request.
const (
	KindWrite = "write"
	KindMove  = "move"
	KindPurge = "purge"
)

func (c Command) kind() string {
	switch {
	case c.Write != nil:
		return KindWrite
	case c.Move != nil:
		return KindMove
	}
	return KindPurge
}

// frees reports whether the command only deletes, so that a full disk must not hold up its request.
func (c Command) frees() bool {
	return c.Purge != nil || c.Write != nil && !slices.ContainsFunc(c.Write.Changes, func(c Change) bool { return !c.Delete })
}

// A ChangeBody is the part of a request that is kept only while it is pending.
type ChangeBody struct {
	Command
	// Keys are all the configs that it changes, in order.
	Keys     []Key           `json:"keys"`
	Warnings []message.Coded `json:"warnings,omitempty"`
}

// A Filing asks for a change to be stored for approval.
type Filing struct {
	ChangeBody
	Totals   plan.Totals `json:"totals"`
	By       Author      `json:"by"`
	KeyMaker string      `json:"keyMaker,omitempty"`
}

// File stores a command that was tried and that a protection would refuse. It returns an AwaitingError if that
// went well, and plan.ErrStale if something has moved since. The author is whom durable.By has named.
func (s *Store) File(ctx context.Context, f Filing, namespace string) error {
	origin := durable.OriginOf(ctx)
	f.By.User, f.By.IP, f.KeyMaker = origin.Actor, origin.Client, apiKeyOf(ctx).maker
	if strings.TrimSpace(f.By.Message) == "" || f.By.Why().Code != "" { // Rollcall's own words do not say why.
		return fault.New(fault.Invalid, "approval.needs-message", namespace)
	}
	if err := f.By.validate(); err != nil {
		return err
	}
	if f.frees() {
		ctx = durable.Freeing(ctx)
	}
	filed, err := s.file(ctx, f)
	if err != nil {
		return err
	}
	return AwaitingError{ErrAwaitApproval.With("approval.awaits", filed.ID, namespace, filed.Expires.UTC().Format(time.RFC3339)), filed.ID}
}

// A Decision closes a request. Its caller has checked the rights; who is deciding is checked with the commit.
type Decision struct {
	ID uint64 `json:"id"`
	// To is ChangeApproved, ChangeForced, ChangeRejected or ChangeWithdrawn.
	To     ChangeState `json:"to"`
	Reason string      `json:"reason,omitempty"`
	// Namespaces are those in which the right to approve was checked.
	Namespaces []string `json:"namespaces,omitempty"`
	// Fit replaces the count of listeners from the time of the request.
	Fit *Fit `json:"fit,omitempty"`
}

// A Fit is what a rollout's audience comes to among the listeners of the moment.
type Fit struct {
	Cut     uint64   `json:"cut"`
	Targets int      `json:"targets"`
	Users   []string `json:"users,omitempty"`
}

type decideCommand struct {
	Decision
	User      string    `json:"user"`
	Retention retention `json:"retention"`
}

// Decide closes a request, and for ChangeApproved and ChangeForced carries it out, in one entry of the log.
func (s *Store) Decide(ctx context.Context, d Decision, command Command) (ChangeRequest, error) {
	d.Reason = strings.TrimSpace(d.Reason)
	if err := checkLength("message", d.Reason, maxText); err != nil {
		return ChangeRequest{}, err
	}
	if !d.To.Applied() || command.frees() {
		ctx = durable.Freeing(ctx)
	}
	var growing Write
	if d.To.Applied() && command.Write != nil {
		growing = *command.Write
	}
	var done decided
	_, err := s.withinQuotas(ctx, func() quota.Tally { return s.growth(growing) }, func() (_ Result, err error) {
		done, err = s.decide(ctx, decideCommand{Decision: d, User: durable.OriginOf(ctx).Actor, Retention: s.limits.retention()})
		return s.counted(done.Result, err)
	})
	return done.Request, err
}

// ExpireChanges closes the requests that have waited too long, if there are any.
func (s *Store) ExpireChanges(ctx context.Context) error {
	due, err := view(s, func(r durable.Reader) ([]uint64, error) { return overdue(r, time.Now()) })
	if err == nil && len(due) > 0 {
		_, err = s.expire(durable.Freeing(ctx), struct{}{})
	}
	return err
}

// ChangeRequests returns all that are remembered, the newest first.
func (s *Store) ChangeRequests() ([]ChangeRequest, error) {
	all, err := list(s, changeRequests, "")
	slices.Reverse(all)
	return all, err
}

// PendingChanges returns the requests that wait, the newest first.
func (s *Store) PendingChanges() ([]ChangeRequest, error) {
	all, err := view(s, pending)
	slices.Reverse(all)
	return all, err
}

// ChangeRequest returns one request and, while that is pending, its body.
func (s *Store) ChangeRequest(id uint64) (c ChangeRequest, body ChangeBody, err error) {
	err = s.log.View(func(r durable.Reader) (err error) {
		var found bool
		if c, found, err = changeRequests.Get(r, ordinal(id)); !found {
			return cmp.Or[error](err, ErrNoChange.With("approval.no-change", id))
		}
		body, _, err = changeBodies.Get(r, ordinal(id))
		return err
	})
	return c, body, err
}

// TryCommand returns what the write or the move of a request would do.
func (s *Store) TryCommand(c Command) (Trial, error) {
	return s.try(Author{}, func(e *edit) map[Key]*Version {
		e.run(c)
		return nil
	})
}

func (s *Store) registerApproval(r prometheus.Registerer) {
	s.protect = durable.Command(s.log, ProtectKind, s.applyProtect)
	s.file = durable.Command(s.log, "config.change-file", s.applyFiling)
	s.decide = durable.Command(s.log, "config.change-decide", s.applyDecision)
	s.expire = durable.Command(s.log, "config.change-expire", s.applyExpiry)

	gauge := func(name, help string, read func(durable.Reader) int) {
		metric.GaugeFunc(r, name, help, func() int {
			n, _ := view(s, func(r durable.Reader) (int, error) { return read(r), nil }) // A state that cannot be read has an alert of its own.
			return n
		})
	}
	gauge("rollcall_changes_pending", "Change requests that wait for approval.", func(r durable.Reader) (n int) {
		for range r.Scan(string(changeIndex), string(anyPending)) {
			n++
		}
		return n
	})
	gauge("rollcall_glass_last_broken_timestamp_seconds", "When a protection was last bypassed, weakened or lifted, or 0.", func(r durable.Reader) int {
		n, _, _ := counters.Get(r, glassBrokenAt)
		return int(n)
	})
}
