// Package rollout moves automatic rollouts on, and back. All that it needs is
// in the replicated log, so whichever node leads carries on.
package rollout

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
)

const (
	tick       = time.Second
	checkEvery = 5 * time.Second
)

// Driver watches the rollouts while its node leads.
type Driver struct {
	Store *config.Store
	Hub   *listen.Hub
	// Check asks a plan's check URL, and returns why it failed.
	Check func(ctx context.Context, url string) error
	// Moved is told of each move that the driver made.
	Moved  func(config.Result)
	Logger *slog.Logger
}

// Run drives until ctx ends. Each rollout has a goroutine, so that one slow
// check URL delays no other rollout's way back.
func (d *Driver) Run(ctx context.Context) {
	var (
		wg      sync.WaitGroup
		driving sync.Map
	)
	defer wg.Wait()
	clock.Every(ctx, tick, func() {
		if !d.Store.Leading() {
			return
		}
		for _, subject := range d.Store.Staging() {
			if _, already := driving.LoadOrStore(subject, true); !already {
				wg.Go(func() {
					defer driving.Delete(subject)
					d.drive(ctx, subject)
				})
			}
		}
	})
}

// progress is what the leader remembers of one step. A new leader starts it
// afresh, which only makes the step longer.
type progress struct {
	revision  uint64
	began     time.Time
	confirmed time.Time
	checked   time.Time
}

func (d *Driver) drive(ctx context.Context, subject config.Key) {
	var p progress
	for d.Store.Leading() {
		r, err := d.Store.Rollout(subject)
		if err == nil && (!r.Active() || !r.Plan.Automatic()) {
			return
		}
		if err == nil {
			err = d.step(ctx, r, &p)
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, config.ErrRolloutMoved) {
			d.Logger.Warn("cannot drive a rollout", "config", subject.String(), "error", err)
		}
		if errors.Is(err, config.ErrNoRollout) || !clock.Sleep(ctx, tick) {
			return
		}
	}
}

func (d *Driver) step(ctx context.Context, r config.Rollout, p *progress) error {
	if p.revision != r.Revision {
		*p = progress{revision: r.Revision, began: time.Now()}
	}
	move, err := d.due(ctx, r, p)
	if err != nil {
		return err
	}
	advancing := move.To == config.Running || move.To == config.Promoted
	if r.Plan.CheckURL != "" && move.To != config.Aborted && (advancing || time.Since(p.checked) >= checkEvery) {
		p.checked = time.Now()
		if failure := d.Check(ctx, r.Plan.CheckURL); failure != nil {
			move = config.Move{To: config.Aborted, Reason: "the check failed: " + failure.Error()}
		} else if advancing { // The check may have taken seconds, and a rejection come meanwhile.
			if move, err = d.due(ctx, r, p); err != nil {
				return err
			}
		}
	}
	if move.To == "" || ctx.Err() != nil { // A check that the node's own stop cut short has not failed.
		return ctx.Err()
	}
	if move.To == config.Running {
		aim := Aim(ctx, d.Hub, r.Keys, r.Plan.Rule, move.Rule.Percent)
		if len(aim.Silent) > 0 { // The step would be cut to fit only some of the listeners.
			return nil
		}
		move.Rule, move.Targets = aim.Rule, len(aim.Matching)
	}
	move.Subject, move.IfRevision = r.Subject, r.Revision
	result, err := d.Store.Move(ctx, move)
	if err == nil {
		d.Moved(result)
	}
	return err
}

func (d *Driver) due(ctx context.Context, r config.Rollout, p *progress) (config.Move, error) {
	statuses, err := d.Hub.Statuses(ctx, r.Keys)
	if err != nil {
		return config.Move{}, err
	}
	return decide(r, Count(r, statuses), p, time.Now()), nil
}

// decide returns the move that is due, if any. One to Running has only the
// percentage of its rule.
func decide(r config.Rollout, t Tally, p *progress, now time.Time) config.Move {
	if t.Rejection != "" {
		return config.Move{To: config.Aborted, Reason: t.Rejection, Error: t.Error}
	}
	if r.Phase == config.Paused {
		return config.Move{}
	}
	if t.Objection != "" {
		return config.Move{To: config.Paused, Reason: t.Objection}
	}
	if lacking := t.lacking(r); lacking != "" {
		deadline := p.began.Add(r.Plan.Window)
		if !p.confirmed.IsZero() { // Listeners that came or went during the soak get a window too.
			deadline = p.confirmed.Add(r.Plan.Soak + r.Plan.Window)
		}
		if now.Before(deadline) {
			return config.Move{}
		}
		return config.Move{To: config.Paused, Reason: "the window ran out: " + lacking}
	}
	if p.confirmed.IsZero() {
		p.confirmed = now
	}
	if now.Sub(p.confirmed) < r.Plan.Soak {
		return config.Move{}
	}
	next := slices.IndexFunc(r.Plan.Steps, func(step int) bool { return step > r.Plan.Rule.Percent })
	if next < 0 {
		return config.Move{To: config.Promoted, Reason: t.grounds(r)}
	}
	return config.Move{To: config.Running, Rule: config.Rule{Percent: r.Plan.Steps[next]}}
}
