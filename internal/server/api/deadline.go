package api

import (
	"time"

	"github.com/danielgtaylor/huma/v2"
)

// keepServerDeadline stops huma from replacing --body-timeout with a time of its own.
func keepServerDeadline(c huma.Context, next func(huma.Context)) { next(serverDeadline{c}) }

// humaContext is a name under which huma.Context, which has a method Context, can be embedded.
type humaContext = huma.Context

type serverDeadline struct{ humaContext }

func (serverDeadline) SetReadDeadline(time.Time) error { return nil }

func (d serverDeadline) Unwrap() huma.Context { return d.humaContext }
