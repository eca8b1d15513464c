package console

import (
	"cmp"
	"errors"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (s *Server) instanceRoutes() {
	s.handle("GET /instance", ops.Read, (*call).instance)
	s.editRoutes()
	s.confirmed("/instance/drain", ops.Write, (*call).askDrain, (*call).drain)
	s.handle("POST /instance/undrain", ops.Write, func(c *call) error {
		_, err := c.ops.Drains.Undrain(c.ctx, c.caller, c.instanceTarget())
		return c.backToInstance(err, "done.undrained")
	})
	s.confirmed("/instance/down", ops.Write, askWithdrawal("down.ask", "down.effect", "instance.down"), func(c *call) error {
		return c.backToInstance(c.ops.Naming.MarkDown(c.ctx, c.caller, c.serviceKey(), c.place()), "done.saved")
	})
	s.handle("POST /instance/up", ops.Write, func(c *call) error {
		return c.backToInstance(c.ops.Naming.SetHealth(c.ctx, c.caller, c.serviceKey(), c.place(), true), "done.saved")
	})
	s.confirmed("/instance/release", ops.Write, askWithdrawal("unhold.ask", "unhold.effect", "instance.release"), func(c *call) error {
		_, err := c.ops.Naming.Release(c.ctx, c.caller, c.instanceTarget(), false)
		return c.done(err, "done.removed", c.link("/service", c.serviceKey()))
	})
	s.confirmed("/instance/remove", ops.Write, askWithdrawal("remove.ask", "remove.effect", "instance.remove"), func(c *call) error {
		err := c.needChange(serviceResource(c.serviceKey())) // Observe mode would pass it, as an application's call.
		if err == nil {
			err = c.ops.Naming.Deregister(c.ctx, c.caller, c.serviceKey(), c.place().Addr, false)
		}
		return c.done(err, "done.removed", c.link("/service", c.serviceKey()))
	})
}

func (c *call) place() catalog.Place {
	return catalog.Place{Addr: catalog.Addr{IP: c.param("ip"), Port: c.number("port")}, Cluster: cmp.Or(c.param("cluster"), catalog.DefaultCluster)}
}

func (c *call) instanceTarget() ops.Target {
	key := c.serviceKey()
	return ops.Target{Namespace: key.Namespace, Group: key.Group, Service: key.Name, Address: c.place().String()}
}

func (c *call) backToInstance(err error, message string) error {
	return c.done(err, message, c.link("/instance", c.serviceKey(), c.place()))
}

// listing returns the instance that the request names, or nil if it has left.
func (c *call) listing() (*catalog.Listing, catalog.Settings, error) {
	detail, err := c.ops.Naming.Service(c.ctx, c.caller, c.serviceKey())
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
	var report ops.ServiceReport
	var drain *drainView
	err = together(
		func() (err error) {
			if listing != nil {
				report, err = c.ops.Naming.Report(c.ctx, c.caller, key)
			}
			return err
		},
		func() (err error) {
			drain, err = c.drainProgress()
			return err
		},
	)
	if err != nil {
		return err
	}
	row := instanceRow{State: gone}
	if i := slices.IndexFunc(report.Instances, func(i ops.InstanceReport) bool { return i.Place == place }); i >= 0 {
		row = instanceRow{InstanceReport: report.Instances[i], State: standingOf(report.Instances[i]).state()}
	}
	edits, err := c.ops.Naming.Edits(c.ctx, c.caller, c.editTarget())
	if err != nil {
		return err
	}
	var seen string
	if listing != nil {
		seen = seenEdit(listing.Edit)
	}
	return c.page("instance", place.String(), view{
		"Key": key, "Place": place, "Listing": listing, "Row": row, "Drain": drain, "Given": report.Given, "Seen": seen,
		"Edits": edits, "Terms": c.editTerms(),
		"Check": settings.Cluster(place.Cluster).Check.Type, "MayChange": c.mayChange(serviceResource(key)),
	})
}

// askWithdrawal confirms an action that takes an instance from its callers. Its
// arguments are messages. The confirmation warns if no other instance serves.
func askWithdrawal(title, effect, button string) func(*call) (confirmation, error) {
	return func(c *call) (confirmation, error) {
		key, place := c.serviceKey(), c.place()
		if err := c.needChange(serviceResource(key)); err != nil {
			return confirmation{}, err
		}
		report, err := c.ops.Naming.Report(c.ctx, c.caller, key)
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
