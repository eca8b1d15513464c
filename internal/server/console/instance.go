package console

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/drain"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (c *call) place() catalog.Place {
	return catalog.Place{Addr: catalog.Addr{IP: c.param("ip"), Port: c.number("port")}, Cluster: cmp.Or(c.param("cluster"), catalog.DefaultCluster)}
}

func (c *call) instanceTarget() naming.Target {
	key := c.serviceKey()
	return naming.Target{Namespace: key.Namespace, Group: key.Group, Service: key.Name, Address: c.place().String()}
}

func (c *call) backToInstance(err error, message string) error {
	return c.done(err, message, c.link("/instance", c.serviceKey(), c.place()))
}

func (c *call) report(key catalog.ServiceKey) (inspect.ServiceReport, error) {
	return do(c, ops.ShowService, ops.ServiceName{Scope: ops.Scope{Namespace: key.Namespace, Group: key.Group}, Service: key.Name})
}

// listing returns the instance that the request names, or nil if it has left.
func (c *call) listing() (*catalog.Listing, catalog.Settings, error) {
	detail, err := do(c, ops.GetService, c.serviceKey())
	err = unless(catalog.ErrServiceNotFound, err)
	place := c.place()
	if i := slices.IndexFunc(detail.Instances, func(l catalog.Listing) bool { return l.Place == place }); i >= 0 {
		return &detail.Instances[i], detail.Settings, err
	}
	return nil, detail.Settings, err
}

func (c *call) instance() error {
	key, place := c.serviceKey(), c.place()
	listing, settings, err := c.listing()
	if err != nil {
		return err
	}
	var report inspect.ServiceReport
	var drain *drainView
	var edits []naming.ListedEdit
	steps := []func() error{into(&drain, c.drainProgress), fetch(c, &edits, ops.ListEdits, c.editTarget())}
	var seen string
	if listing != nil {
		seen = seenEdit(listing.Edit)
		steps = append(steps, into(&report, func() (inspect.ServiceReport, error) { return c.report(key) }))
	}
	if err := together(steps...); err != nil {
		return err
	}
	row, state := inspect.InstanceReport{}, gone
	if i := slices.IndexFunc(report.Instances, func(i inspect.InstanceReport) bool { return i.Place == place }); i >= 0 {
		row, state = report.Instances[i], stateOf(report.Instances[i])
	}
	return c.page(nil, "instance", place.String(), view{
		"Key": key, "Place": place, "Listing": listing, "Row": row, "Drain": drain, "Given": report.Given, "Seen": seen,
		"State": state, "Edits": edits, "Terms": c.editTerms(),
		"Check": settings.Cluster(place.Cluster).Check.Type, "MayChange": c.may.Change(key),
	})
}

// askWithdrawal confirms an action that takes an instance from its callers. Its
// arguments are messages. The confirmation warns if no other instance serves.
func askWithdrawal(title, effect, button string) func(*call) (confirmation, error) {
	return func(c *call) (confirmation, error) {
		key, place := c.serviceKey(), c.place()
		if err := c.needChange(naming.ResourceOf(key)); err != nil {
			return confirmation{}, err
		}
		report, err := c.report(key)
		others := 0
		for _, i := range report.Instances {
			if state := stateOf(i); i.Addr != place.Addr && (state == serving || state == held) {
				others++
			}
		}
		q := confirmation{
			Title: c.t(title, place.Addr, key.Name), Button: c.t(button), Back: c.link("/instance", key, place), Items: subscriberItems(report),
			Effects: []string{c.t(effect), c.t("instance.others", others), c.t("service.followed", len(report.Subscribers))}, Basis: fingerprint(others == 0),
		}
		if others == 0 {
			q.Warning = c.t("instance.last")
		}
		return q, err
	}
}

func (c *call) removeInstance() error {
	err := change(c, ops.Deregister, ops.ServiceAddress{ServiceKey: c.serviceKey(), Addr: c.place().Addr})
	return c.done(err, "done.removed", c.link("/service", c.serviceKey()))
}

// drainView is a drain's progress, with only the first of those who are behind.
type drainView struct {
	drain.Progress
	Bar      []segment
	Laggards shortened[drain.Laggard]
	// Silent are the callers that were waited out, since they confirm nothing.
	Silent shortened[auth.Client]
	Doubts shortened[message.Message]
	// Left is the time to wait, or 0 if that is unknown.
	Left time.Duration
}

// drainProgress returns nil if the instance is not drained.
func (c *call) drainProgress() (*drainView, error) {
	p, err := do(c, ops.DrainProgress, c.instanceTarget())
	if errors.Is(err, drain.ErrNotDrained) {
		return nil, nil
	}
	v := &drainView{Progress: p, Laggards: shorten(c, "behind", p.Behind, shownItems), Doubts: shorten(c, "caveats", p.Caveats, shownProblems), Bar: bar(
		segment{Label: c.t("drain.acknowledged"), Tone: "good", Count: p.Acknowledged},
		segment{Label: c.t("drain.expired"), Tone: "info", Count: p.Polling},
		segment{Label: c.t("drain.behind"), Tone: "warn", Count: len(p.Behind)},
	)}
	v.Silent = shorten(c, "waited-out", p.WaitedOut, shownItems)
	if !p.ExpectedAt.IsZero() {
		v.Left = max(time.Second, time.Until(p.ExpectedAt))
	}
	return v, err
}

func (c *call) askDrain() (confirmation, error) {
	q, err := askWithdrawal("drain.ask", "drain.effect", "instance.drain")(c)
	lasting := append(c.durations(15*time.Minute, time.Hour, 8*time.Hour), option{Value: "0s", Label: c.t("drain.until-back")})
	q.Fields = []field{{Name: "lasts", Label: c.t("drain.lasts"), Options: lasting}}
	if q.Warning != "" {
		q.Fields = append(q.Fields, field{Name: "force", Label: c.t("drain.force"), Checkbox: true})
	}
	return q, err
}

// drain does not wait for the proof: the instance's page shows it arrive.
func (c *call) drain() error {
	lasts, err := typed(c, "lasts", "drain.lasts", clock.ParseDuration)
	if err == nil {
		_, err = do(c, ops.BeginDrain, drain.Request{Target: c.instanceTarget(), Lasts: lasts, Force: c.checked("force")})
	}
	return c.backToInstance(err, "")
}

// undrain says that the instance takes traffic only if nothing else keeps callers from it.
func (c *call) undrain() error {
	if err := change(c, ops.Undrain, c.instanceTarget()); err != nil {
		return err
	}
	listing, _, err := c.listing()
	outcome := "done.undrained"
	switch {
	case listing == nil:
		outcome = "done.undrained-gone"
	case !listing.Enabled:
		outcome = "done.undrained-disabled"
	case !listing.Healthy:
		outcome = "done.undrained-unhealthy"
	case listing.Weight <= 0:
		outcome = "done.undrained-weightless"
	}
	return c.backToInstance(err, outcome)
}
