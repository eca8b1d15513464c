package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/edits"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
)

// edit applies the fields that the request gives. Where Nacos resets an omitted
// weight to 1 and an omitted flag to true, the registered values show through.
func (r *request) edit(mode naming.EditMode, listedOnly bool) ([]catalog.Place, error) {
	edit := ops.InstanceUpdate{ServiceKey: r.service(), Update: edits.Update{
		Places: []catalog.Place{r.place()}, Mode: mode, ListedOnly: listedOnly, Edit: catalog.Edit{Metadata: r.metadata()},
	}}
	if r.text("weight") != "" {
		edit.Edit.Weight = new(r.weight())
	}
	if r.text("enabled", "enable") != "" {
		edit.Edit.Enabled = new(r.flag(true, "enabled", "enable"))
	}
	return do(r, ops.UpdateInstances, edit)
}

func updateInstance(r *request) (any, error) {
	_, err := r.edit(naming.Replace, false)
	if errors.Is(err, catalog.ErrServiceNotFound) {
		err = nacos.Errorf(errBadInstance, "service not found, namespace: %s, service: Service{namespace='%[1]s', group='%s', name='%s', ephemeral=%t, revision=0}",
			r.named.Namespace, r.named.Group, r.named.Name, r.ephemeral())
	}
	return "ok", err
}

func patchInstance(r *request) (any, error) {
	edited, err := r.edit(naming.Merge, true)
	if len(edited) == 0 && (err == nil || errors.Is(err, catalog.ErrServiceNotFound)) {
		err = nacos.Errorf(catalog.ErrInstanceNotFound, "no matched ip found!")
	}
	if r.dialect == v2 {
		return v1.success("ok"), err
	}
	return "ok", err
}

// editMetadata changes keys of the named instances, or of all if none is named.
// An unreadable list is an error; Nacos would take it for "all".
func editMetadata(mode naming.EditMode) handler {
	return func(r *request) (any, error) {
		var named []struct {
			IP      string      `json:"ip"`
			Port    looseNumber `json:"port"`
			Cluster string      `json:"clusterName"`
		}
		r.json("instances", &named)
		r.required("metadata")
		edit := ops.InstanceUpdate{ServiceKey: r.service(), Update: edits.Update{Mode: mode, ListedOnly: true, Edit: catalog.Edit{Metadata: r.metadata()}}}
		for _, i := range named {
			edit.Places = append(edit.Places, catalog.Place{Addr: catalog.Addr{IP: i.IP, Port: int(i.Port)}, Cluster: i.Cluster})
		}
		edited, err := do(r, ops.UpdateInstances, edit)
		if err != nil && !errors.Is(err, catalog.ErrServiceNotFound) {
			return nil, err
		}
		kind := r.kindOfService()
		return object{"updated": nacos.Each(slices.Compact(edited), func(p catalog.Place) string {
			return fmt.Sprintf("%s:%d:unknown:%s:%s", p.IP, p.Port, p.Cluster, kind)
		})}, nil
	}
}

// kindOfService labels the answer to a batch edit. A caller who may write the
// service but not read it gets back what they said.
func (r *request) kindOfService() string {
	detail, err := r.detail()
	switch {
	case err != nil:
		return cmp.Or(r.text("consistencyType"), "ephemeral")
	case detail.Settings.Ephemeral:
		return "ephemeral"
	}
	return "persist"
}

func setHealth(r *request) (any, error) {
	key, place := r.service(), r.place()
	r.required("healthy", "valid")
	err := change(r, ops.SetHealth, ops.HealthChange{ServiceKey: key, Place: place, Healthy: r.flag(true, "healthy", "valid")})
	if errors.Is(err, catalog.ErrCheckRunning) {
		err = nacos.Errorf(catalog.ErrCheckRunning, "health check is still working, service: %s, cluster: %s", nacos.GroupedName(key), place.Cluster)
	}
	return "ok", err
}
