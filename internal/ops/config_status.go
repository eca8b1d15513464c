package ops

import (
	"cmp"
	"context"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
)

const (
	statusEvery       = 250 * time.Millisecond
	longestStatusWait = time.Hour
)

// ConfigStatusQuery asks how far a config has got.
type ConfigStatusQuery struct {
	Key config.Key
	// Wait is how long to wait for the status to be done, or for a rejection.
	Wait time.Duration
	// NeedApplied asks for the applications' reports, where fetching is enough otherwise.
	NeedApplied bool
}

// ConfigStatus is which listener has which version, on all nodes.
type ConfigStatus struct {
	listen.Status
	// Done means that there are listeners, that every node answered, and that
	// each listener has got as far as Need with the version meant for it.
	Done bool         `json:"done"`
	Need listen.State `json:"need"`
	// Unreported counts the listeners that have their version, but whose
	// application has not said whether it applied it.
	Unreported int `json:"unreported"`
}

// Status gathers the evidence on a config's listeners.
func (c *Configs) Status(ctx context.Context, caller auth.Caller, q ConfigStatusQuery) (ConfigStatus, error) {
	who, err := c.admit(ctx, caller, auth.Principal.Operate, auth.Read, q.Key)
	if err != nil {
		return ConfigStatus{}, err
	}
	if q.Wait < 0 || q.Wait > longestStatusWait {
		return ConfigStatus{}, fault.Errorf(fault.Invalid, "the wait is at most %s", longestStatusWait)
	}
	status := ConfigStatus{Need: listen.Fetched}
	if q.NeedApplied {
		status.Need = listen.Applied
	}
	for deadline := time.Now().Add(q.Wait); ; {
		statuses, err := c.hub.Statuses(ctx, []config.Key{q.Key})
		if err := cmp.Or(err, who.Operate(auth.Read, configResource(q.Key))); err != nil {
			return ConfigStatus{}, err
		}
		status.Status, status.Done = statuses[0], statuses[0].Reached(status.Need)
		status.Unreported = unreported(status.Listeners)
		rejected := len(status.Listeners) > 0 && status.Listeners[0].State == listen.Rejected
		if status.Done || rejected || !time.Now().Before(deadline) {
			return status, nil
		}
		if !clock.Sleep(ctx, statusEvery) {
			return status, ctx.Err()
		}
	}
}

func unreported(listeners []listen.Listener) (n int) {
	for _, l := range listeners {
		if l.Version > 0 && (l.State == listen.Fetched || l.State == listen.Holds) {
			n++
		}
	}
	return n
}

// Report records what an application did with a config. It needs only the
// right to read it, with which it speaks for the caller's own listeners. A client
// without an IP gets the caller's.
func (c *Configs) Report(ctx context.Context, caller auth.Caller, r config.Report) error {
	who, err := c.admit(ctx, caller, auth.Principal.Require, auth.Read, r.Key)
	if err != nil {
		return err
	}
	r.Client.IP, r.User = cmp.Or(r.Client.IP, caller.IP), who.Name()
	if who.Can(auth.Write, configResource(r.Key)) {
		r.User = ""
	}
	if err := c.store.Report(ctx, r); err != nil {
		return err
	}
	c.reports.WithLabelValues(string(r.Outcome)).Inc()
	return nil
}
