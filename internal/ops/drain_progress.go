package ops

import (
	"context"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/registry"
)

// drainSpread is the time within which nodes that are in touch have a drain.
const drainSpread = time.Second

// DrainProgress is a drain, and how far callers know of it.
type DrainProgress struct {
	DrainResult
	Drain registry.Drain
}

// Progress takes one look at the proof of a drain, whoever began it. It returns
// nil if the instance is not drained.
func (d *Drains) Progress(ctx context.Context, caller auth.Caller, at naming.Pair) (*DrainProgress, error) {
	if _, err := d.naming.admit(ctx, caller, auth.Principal.Operate, auth.Read, &at.Service); err != nil {
		return nil, err
	}
	for _, drained := range d.naming.service.Drains() {
		if drained.Pair != at {
			continue
		}
		p := proof{
			service: d.naming.service, question: naming.Question{Service: at.Service, Addrs: []registry.Addr{at.Addr}},
			unlisted: drained.Drain.Stamp.Time().Add(drainSpread), seen: map[string]bool{},
		}
		result := p.await(ctx, time.Now())
		result.Drained, result.Proven = []naming.Pair{at}, len(result.Behind) == 0
		result.Caveats = append(result.Caveats, d.cutOffSubscribers(ctx, result.Drained)...)
		return &DrainProgress{DrainResult: result, Drain: drained.Drain}, nil
	}
	return nil, nil
}
