package ops

import (
	"context"
	"io"
	"reflect"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// Access says who may call an operation, a route or a page.
type Access string

// The rules of access.
const (
	Public   Access = "public"   // Anyone. It shows no service, config or user.
	Filtered Access = "filtered" // Any user, who is shown only what they may read.
	Read     Access = "read"     // A user who may read the service or config.
	Write    Access = "write"    // A user who may write it.
	Operate  Access = "operate"  // Like Write, but observe mode makes no exception.
	Admin    Access = "admin"    // An administrator.
)

// Spec is what an operation declares besides its request and its result.
type Spec struct {
	Access Access
	// ForApplications lets observe mode pass a caller without a login, as it
	// does an SDK. All other operations are administration.
	ForApplications bool
	// needsRegistry refuses the call until the node has the cluster's instances.
	needsRegistry bool
	// ephemeral spares a frequent write in memory the naming of its author, which only a durable change records.
	ephemeral bool

	// Route is a method and a path under /api/v1, such as "GET /timeline". An
	// operation that only Nacos's protocols or the console call has none, nor what follows.
	Route string
	// ID is the operationId in the OpenAPI document, such as "read-timeline".
	ID                   string
	Summary, Description string
	// MaxBody gives the largest request body in bytes. Without it that is 1 MiB.
	MaxBody func(config.Limits) int64
}

// An Operation answers a request In with a result Out. The tags of In make its fields
// the API's parameters and Body (see huma), and a command's arguments (see kong).
type Operation[In, Out any] struct {
	Spec
	run func(call, In) (Out, error)
}

// A call is an operation under way, for a caller who has been let in. As a context
// it names that caller in the record of every durable change that is proposed with it.
type call struct {
	context.Context
	*Domain
	caller auth.Caller
	// who is nil in a Public operation.
	who auth.Principal
}

func declare[In, Out any](spec Spec, run func(call, In) (Out, error)) Operation[In, Out] {
	return Operation[In, Out]{spec, run}
}

// declareChange declares an operation without a result.
func declareChange[In any](spec Spec, run func(call, In) error) Operation[In, None] {
	return declare(spec, func(c call, in In) (None, error) { return None{}, run(c, in) })
}

// Do admits the caller and runs the operation, which checks the right to what it names. Every protocol,
// page and command passes here. Who the caller is, and which roles allow what, is decided in auth/check.go.
func (op Operation[In, Out]) Do(ctx context.Context, o *Ops, caller auth.Caller, in In) (out Out, err error) {
	if op.needsRegistry && !o.domain.Naming.Ready() {
		return out, naming.ErrWarmingUp
	}
	who, err := o.admit(ctx, caller, op.Spec)
	if err != nil {
		return out, err
	}
	if op.Access == Write && !op.ephemeral || op.Access == Operate || op.Access == Admin {
		ctx = durable.By(ctx, who.Name(), caller.IP)
		if caller.Remote.IsValid() {
			ctx = durable.From(ctx, caller.Remote.Addr().Unmap().String())
		}
		if key, is := auth.KeyOf(who); is {
			ctx = config.WithAPIKey(ctx, key.Name, key.Creator)
		}
	}
	c := call{ctx, o.domain, caller, who}
	if out, err = op.run(c, in); err == nil {
		c.noteShown(&out)
	} else if who != nil {
		c.noteRefusal(err)
	}
	return out, err
}

// Admit makes the part of an operation's check that needs no request, so that a
// stranger is refused before a body is read.
func (o *Ops) Admit(ctx context.Context, caller auth.Caller, spec Spec) error {
	_, err := o.admit(ctx, caller, spec)
	return err
}

func (o *Ops) admit(ctx context.Context, caller auth.Caller, spec Spec) (auth.Principal, error) {
	if spec.Access == Public {
		return nil, nil
	}
	caller.Operator = caller.Operator || !spec.ForApplications
	who, err := o.domain.Gate.Identify(ctx, caller)
	if err == nil && spec.Access == Admin {
		if err = who.RequireAdmin(); err != nil {
			call{ctx, o.domain, caller, who}.noteRefusal(err)
		}
	}
	return who, err
}

// None is the request or the result of an operation that has none.
type None struct{}

// WithBody is a request that has a body and no parameters.
type WithBody[T any] struct{ Body T }

// Body returns the request with that body.
func Body[T any](body T) WithBody[T] { return WithBody[T]{body} }

// A File is a result to download.
type File struct {
	Name, Type string
	Write      func(io.Writer) error
}

// A Stream is a result that sends named events until its caller leaves.
type Stream func(send func(name string, value any) error) error

// A Waiter is a request that asks the node to wait. Both ends allow for that time.
type Waiter interface{ Waits() time.Duration }

// A Partial result may say that the wait for it ran out. The API sends it with the status 504.
type Partial interface{ TimedOut() bool }

// A Preview is a request that may ask only what it would change.
type Preview interface{ ChangesNothing() bool }

// Planned is the result of a change that has no other. Without a plan, the API answers 204.
type Planned struct {
	Plan *plan.Plan `json:"plan"`
}

// planned leaves the plan out unless the review asked for it or named it.
func planned(review plan.Review, p *plan.Plan) Planned {
	if !review.DryRun && review.Plan == "" {
		return Planned{}
	}
	return Planned{p}
}

// Scope is the namespace and the group of a request, which embeds it.
type Scope struct {
	Namespace string `query:"namespace" short:"n" default:"public" doc:"Namespace."`
	Group     string `query:"group" short:"g" default:"DEFAULT_GROUP" doc:"Group."`
}

// Duration is a length of time in a request.
type Duration = clock.Duration

// OptionalBool is a parameter that may be true, false or absent.
type OptionalBool struct{ Value, Given bool }

// Schema implements huma.SchemaProvider.
func (OptionalBool) Schema(huma.Registry) *huma.Schema { return &huma.Schema{Type: huma.TypeBoolean} }

// Receiver implements huma.ParamWrapper.
func (b *OptionalBool) Receiver() reflect.Value { return reflect.ValueOf(&b.Value).Elem() }

// OnParamSet implements huma.ParamReactor.
func (b *OptionalBool) OnParamSet(given bool, _ any) { b.Given = given }

func (b OptionalBool) String() string { return strconv.FormatBool(b.Value) }
