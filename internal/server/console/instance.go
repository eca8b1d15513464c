package console

import (
	"cmp"
	"errors"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (s *Server) instanceRoutes() {
	s.handle("GET /instance", ops.Read, (*call).instance)
	s.editRoutes()
	s.confirmed("/instance/drain", ops.Write, (*call).askDrain, (*call).drain)
	s.handle("POST /instance/undrain", ops.Write, func(c *call) error {
		_, err := do(c, ops.Undrain, c.instanceTarget())
		return c.backToInstance(err, "done.undrained")
	})
	s.confirmed("/instance/down", ops.Write, askWithdrawal("down.ask", "down.effect", "instance.down"), func(c *call) error {
		return c.backToInstance(change(c, ops.SetHealth, ops.HealthChange{ServiceKey: c.serviceKey(), Place: c.place(), MarkDown: true}), "done.saved")
	})
	s.handle("POST /instance/up", ops.Write, func(c *call) error {
		return c.backToInstance(change(c, ops.SetHealth, ops.HealthChange{ServiceKey: c.serviceKey(), Place: c.place(), Healthy: true}), "done.saved")
	})
	s.confirmed("/instance/release", ops.Write, askWithdrawal("unhold.ask", "unhold.effect", "instance.release"), func(c *call) error {
		_, err := do(c, ops.ReleaseHolds, ops.HoldRelease{Target: c.instanceTarget()})
		return c.done(err, "done.removed", c.link("/service", c.serviceKey()))
	})
	s.confirmed("/instance/remove", ops.Write, askWithdrawal("remove.ask", "remove.effect", "instance.remove"), func(c *call) error {
		err := c.needChange(naming.ResourceOf(c.serviceKey())) // Observe mode would pass it, as an application's call.
		if err == nil {
			err = change(c, ops.Deregister, ops.ServiceAddress{ServiceKey: c.serviceKey(), Addr: c.place().Addr})
		}
		return c.done(err, "done.removed", c.link("/service", c.serviceKey()))
	})
}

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
	if errors.Is(err, catalog.ErrServiceNotFound) {
		err = nil
	}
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
	row := instanceRow{State: gone}
	if i := slices.IndexFunc(report.Instances, func(i inspect.InstanceReport) bool { return i.Place == place }); i >= 0 {
		row = instanceRow{InstanceReport: report.Instances[i], State: standingOf(report.Instances[i]).state()}
	}
	return c.page("instance", place.String(), view{
		"Key": key, "Place": place, "Listing": listing, "Row": row, "Drain": drain, "Given": report.Given, "Seen": seen,
		"Edits": edits, "Terms": c.editTerms(),
		"Check": settings.Cluster(place.Cluster).Check.Type, "MayChange": c.mayChange(naming.ResourceOf(key)),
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
			if i.Addr != place.Addr && i.Healthy && i.Enabled && !i.Drained && i.Weight > 0 {
				others++
			}
		}
		q := confirmation{
			Title: c.t(title, place.Addr, key.Name), Button: c.t(button), Back: c.link("/instance", key, place), Items: subscriberItems(report),
			Effects: []string{c.t(effect), c.t("instance.others", others), c.t("service.followed", len(report.Subscribers))},
		}
		if others == 0 {
			q.Warning = c.t("instance.last")
		}
		return q, err
	}
}
