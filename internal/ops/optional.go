package ops

import (
	"reflect"
	"strconv"

	"github.com/danielgtaylor/huma/v2"
)

// OptionalBool is a parameter that may be true, false or absent.
type OptionalBool struct{ Value, Given bool }

// Schema implements huma.SchemaProvider.
func (OptionalBool) Schema(huma.Registry) *huma.Schema { return &huma.Schema{Type: huma.TypeBoolean} }

// Receiver implements huma.ParamWrapper.
func (b *OptionalBool) Receiver() reflect.Value { return reflect.ValueOf(&b.Value).Elem() }

// OnParamSet implements huma.ParamReactor.
func (b *OptionalBool) OnParamSet(given bool, _ any) { b.Given = given }

func (b OptionalBool) String() string { return strconv.FormatBool(b.Value) }
