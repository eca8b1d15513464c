package console

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (c *call) createService() error {
	key := c.serviceKey()
	if err := c.needChange(naming.ResourceOf(key)); err != nil {
		return err
	}
	if _, err := do(c, ops.RequireNamespace, key.Namespace); err != nil {
		return err
	}
	err := change(c, ops.CreateService, ops.ServiceSettings{ServiceKey: key, Ephemeral: !c.checked("persistent")})
	return c.done(err, "done.created", c.link("/service/settings", key))
}

func (c *call) serviceSettings() error {
	detail, err := do(c, ops.GetService, c.serviceKey())
	clusters := slices.Collect(maps.Keys(detail.Settings.Clusters))
	for _, i := range detail.Instances {
		clusters = append(clusters, i.Cluster)
	}
	if len(clusters) == 0 {
		clusters = []string{catalog.DefaultCluster}
	}
	slices.Sort(clusters)
	return c.page(err, "service-settings", detail.Key.Name, view{
		"Key": detail.Key, "Settings": detail.Settings, "Clusters": pageOf(c, "page", slices.Compact(clusters)), "Unused": len(detail.Instances) == 0,
		"MayChange": c.may.Change(detail.Key),
	})
}

func (c *call) updateService() error {
	detail, err := do(c, ops.GetService, c.serviceKey())
	threshold, badThreshold := typed(c, "threshold", "service.threshold", parseFloat)
	metadata, badMetadata := c.metadata()
	if err := cmp.Or(err, badThreshold, badMetadata); err != nil {
		return err
	}
	if threshold < 0 || threshold > 1 {
		return c.errorf(fault.Invalid, "error.threshold")
	}
	err = change(c, ops.UpdateService, ops.ServiceSettings{ServiceKey: detail.Key, Seen: c.param("seen"), Values: naming.ServiceValues{
		ProtectThreshold: threshold, Metadata: metadata, Selector: detail.Settings.Selector,
	}})
	return c.done(err, "done.saved", c.link("/service/settings", detail.Key))
}

func (c *call) setCheck() error {
	port, badPort := typed(c, "port", "check.port", strconv.Atoi)
	status, badStatus := typed(c, "status", "check.status", strconv.Atoi)
	if err := cmp.Or(badPort, badStatus); err != nil {
		return err
	}
	if !c.checked("status") {
		status = http.StatusOK
	}
	check := catalog.Check{Type: catalog.CheckType(c.param("type")), Port: cmp.Or(port, 80), UseInstancePort: port == 0}
	switch check.Type {
	case catalog.CheckHTTP:
		check.Path, check.Headers, check.ExpectedStatus = c.param("path"), c.param("headers"), status
	case catalog.CheckMySQL:
		check.User, check.Password, check.Query = c.param("user"), c.r.PostFormValue("password"), c.param("query")
	}
	err := change(c, ops.UpdateCluster, ops.ClusterUpdate{
		ServiceKey: c.serviceKey(), Cluster: c.param("cluster"), Settings: catalog.ClusterSettings{Check: check}, OnlyCheck: true, Seen: c.param("seen"),
	})
	return c.done(err, "done.saved", c.link("/service/settings", c.serviceKey()))
}

func (c *call) askDeleteService() (confirmation, error) {
	key := c.serviceKey()
	if err := c.needChange(naming.ResourceOf(key)); err != nil {
		return confirmation{}, err
	}
	report, err := c.report(key)
	detail, missing := do(c, ops.GetService, key)
	return confirmation{
		Title: c.t("service.delete-ask", key.Name), Button: c.t("action.delete"), Back: c.link("/service/settings", key),
		Effects: []string{c.t("service.delete-effect"), c.t("service.followed", len(report.Subscribers))}, Items: subscriberItems(report),
		Basis: fingerprint(detail.Settings, len(report.Subscribers) == 0),
	}, cmp.Or(err, missing)
}

func subscriberItems(report inspect.ServiceReport) (items []item) {
	for _, s := range report.Subscribers {
		items = append(items, item{Name: inspect.AppOrAddress(s.Client), Note: s.Client.Agent})
	}
	return items
}
