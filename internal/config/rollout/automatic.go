package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/dial"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
)

const (
	tick       = time.Second
	checkEvery = 5 * time.Second
)

// Run moves automatic rollouts on, and back, while this node leads and until ctx ends. Each
// has a goroutine, so that one slow check URL delays no other rollout's way back.
func (m *Manager) Run(ctx context.Context) {
	var (
		wg      sync.WaitGroup
		driving sync.Map
	)
	defer wg.Wait()
	clock.Every(ctx, tick, func() {
		if !m.Store.Leading() {
			return
		}
		for _, subject := range m.Store.Staging() {
			_, already := driving.LoadOrStore(subject, true)
			if !already {
				wg.Go(func() {
					defer driving.Delete(subject)
					m.drive(ctx, subject)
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
	broken    message.Message // See brokenKeys.
}

func (m *Manager) drive(ctx context.Context, subject config.Key) {
	var p progress
	for m.Store.Leading() {
		r, err := m.Store.Rollout(subject)
		if err == nil && (!r.Active() || !r.Plan.Automatic()) {
			return
		}
		if err == nil {
			err = m.step(ctx, r, &p)
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, config.ErrRolloutMoved) {
			m.Logger.Warn("cannot drive a rollout", "config", subject.String(), "error", err)
		}
		if errors.Is(err, config.ErrNoRollout) || !clock.Sleep(ctx, tick) {
			return
		}
	}
}

func (m *Manager) step(ctx context.Context, r config.Rollout, p *progress) error {
	if p.revision != r.Revision {
		broken, err := m.brokenKeys(r)
		if err != nil {
			return err
		}
		*p = progress{revision: r.Revision, began: time.Now(), broken: broken}
	}
	move, err := m.due(ctx, r, p)
	if err != nil {
		return err
	}
	advancing := move.To == config.Running || move.To == config.Promoted
	if r.Plan.CheckURL != "" && move.To != config.Aborted && (advancing || time.Since(p.checked) >= checkEvery) {
		p.checked = time.Now()
		if failure := check(ctx, r.Plan.CheckURL); failure != nil {
			move = config.Move{To: config.Aborted, ReasonMessage: message.Coded(message.New("rollout.check-failed", fault.From(failure)))}
		} else if advancing { // The check may have taken seconds, and a rejection come meanwhile.
			if move, err = m.due(ctx, r, p); err != nil {
				return err
			}
		}
	}
	if move.To == "" || ctx.Err() != nil { // A check that the node's own stop cut short has not failed.
		return ctx.Err()
	}
	if move.To == config.Running {
		target := Select(ctx, m.Hub, r.Keys, r.Plan.Rule, move.Rule.Percent)
		if len(target.Silent) > 0 { // The step would be cut to fit only some of the listeners.
			return nil
		}
		move.Rule, move.Targets = target.Rule, len(target.Matching)
	}
	move.Subject, move.IfRevision = r.Subject, r.Revision
	_, err = m.Store.Move(ctx, move)
	return err
}

func (m *Manager) due(ctx context.Context, r config.Rollout, p *progress) (config.Move, error) {
	statuses, err := m.Hub.Statuses(ctx, r.Keys)
	if err != nil {
		return config.Move{}, err
	}
	return decide(r, count(r, statuses), p, time.Now()), nil
}

// decide returns the move that is due, if any. One to Running has only the
// percentage of its rule.
func decide(r config.Rollout, t Tally, p *progress, now time.Time) config.Move {
	if !t.Rejection.IsZero() {
		return config.Move{To: config.Aborted, ReasonMessage: message.Coded(t.Rejection), Error: t.Error}
	}
	if r.Phase == config.Paused {
		return config.Move{}
	}
	if !p.broken.IsZero() {
		return config.Move{To: config.Paused, ReasonMessage: message.Coded(p.broken)}
	}
	if !t.Objection.IsZero() {
		return config.Move{To: config.Paused, ReasonMessage: message.Coded(t.Objection)}
	}
	if lacking := t.lacking(r); !lacking.IsZero() {
		deadline := p.began.Add(r.Plan.Window)
		if !p.confirmed.IsZero() { // Listeners that came or went during the soak get a window too.
			deadline = p.confirmed.Add(r.Plan.Soak + r.Plan.Window)
		}
		if now.Before(deadline) {
			return config.Move{}
		}
		return config.Move{To: config.Paused, ReasonMessage: message.Coded(message.New("rollout.window-over", lacking))}
	}
	if p.confirmed.IsZero() {
		p.confirmed = now
	}
	if now.Sub(p.confirmed) < r.Plan.Soak {
		return config.Move{}
	}
	next := slices.IndexFunc(r.Plan.Steps, func(step int) bool { return step > r.Plan.Rule.Percent })
	if next < 0 {
		return config.Move{To: config.Promoted, ReasonMessage: message.Coded(t.grounds(r))}
	}
	return config.Move{To: config.Running, Rule: config.Rule{Percent: r.Plan.Steps[next]}}
}

const (
	checkTimeout = 5 * time.Second
	checkBytes   = 1 << 20
)

// check gets a URL, and fails unless the status is 2xx. An answer of
// Prometheus's query API is read as an alert is: it fails if it has any sample.
// The error shows neither the URL's secrets nor the body.
func check(ctx context.Context, url string) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return fault.New(fault.Invalid, "rollout.check-url")
	}
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	// A bare transport follows no redirect and uses no proxy.
	response, err := (&http.Transport{DialContext: dial.Context, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return noAnswer(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fault.New(fault.Unavailable, "rollout.check-status", response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, checkBytes+1))
	if err != nil {
		return noAnswer(err)
	}
	if len(body) > checkBytes {
		return fault.New(fault.TooLarge, "rollout.check-long", checkBytes)
	}
	var query struct {
		Data struct {
			ResultType string            `json:"resultType"`
			Result     []json.RawMessage `json:"result"`
		} `json:"data"`
	}
	if json.Unmarshal(body, &query) == nil && query.Data.ResultType != "" && len(query.Data.Result) > 0 {
		return fault.New(fault.Unavailable, "rollout.check-samples")
	}
	return nil
}

// noAnswer hides the error's text, which may quote what the other side sent.
func noAnswer(err error) error {
	if errors.Is(err, dial.ErrForbidden) {
		return dial.ErrForbidden
	}
	return fault.New(fault.Unavailable, "rollout.check-no-answer")
}
