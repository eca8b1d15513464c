package ops

import (
	"io"
	"reflect"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
)

// None is the request or the result of an operation that has none.
type None struct{}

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
