package ops

import (
	"context"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// InstanceEdit is a change to instances of one service through Nacos's API. It
// ends a minute after an instance has left, as stop hooks expect.
type InstanceEdit struct {
	Service catalog.ServiceKey
	// Places is nil for every instance.
	Places []catalog.Place
	// ListedOnly skips the places that have no instance now. Otherwise the edit
	// waits a minute for one.
	ListedOnly bool
	Mode       naming.EditMode
	Edit       catalog.Edit
}

// Edit changes the weight, enabled flag or metadata of instances, apart from
// their registrations, and returns the places that it changed.
func (n *Naming) Edit(ctx context.Context, caller auth.Caller, request InstanceEdit) ([]catalog.Place, error) {
	by, err := n.admitWriter(ctx, caller, auth.Principal.Operate, &request.Service)
	if err != nil {
		return nil, err
	}
	if err := request.Edit.Check(n.limits.MetadataBytes); err != nil {
		return nil, err
	}
	places, err := n.placesToEdit(request)
	if err != nil || len(places) == 0 {
		return nil, err
	}
	if err := n.service.Edit(onBehalf(ctx, by), request.Service, places, request.Mode, request.Edit); err != nil {
		return nil, err
	}
	return places, nil
}

func (n *Naming) placesToEdit(request InstanceEdit) ([]catalog.Place, error) {
	if err := n.checkBatch(len(request.Places)); err != nil {
		return nil, err
	}
	detail, exists := n.service.Detail(request.Service)
	if !exists {
		return nil, catalog.ErrServiceNotFound
	}
	listed := make([]catalog.Place, len(detail.Instances))
	for i, l := range detail.Instances {
		listed[i] = l.Place
	}
	if request.Places == nil {
		return listed, nil
	}
	var places []catalog.Place
	for _, place := range request.Places {
		place, err := place.Clean()
		if err != nil {
			return nil, err
		}
		if _, found := slices.BinarySearchFunc(listed, place, catalog.Place.Compare); found || !request.ListedOnly {
			places = append(places, place)
		}
	}
	return places, nil
}

// SetHealth says whether a persistent instance is healthy, in a cluster that
// has no health check to say so.
func (n *Naming) SetHealth(ctx context.Context, caller auth.Caller, key catalog.ServiceKey, place catalog.Place, healthy bool) error {
	return n.changeHealth(ctx, caller, key, place, func(ctx context.Context, at naming.Pair) ([]naming.Health, error) {
		return n.service.SetHealth(ctx, []naming.Health{{Pair: at, Healthy: healthy}})
	})
}

// MarkDown is SetHealth to unhealthy, which a new registration does not take back.
func (n *Naming) MarkDown(ctx context.Context, caller auth.Caller, key catalog.ServiceKey, place catalog.Place) error {
	return n.changeHealth(ctx, caller, key, place, n.service.MarkDown)
}

func (n *Naming) changeHealth(
	ctx context.Context, caller auth.Caller, key catalog.ServiceKey, place catalog.Place, change func(context.Context, naming.Pair) ([]naming.Health, error),
) error {
	by, err := n.admitWriter(ctx, caller, auth.Principal.Operate, &key)
	if err != nil {
		return err
	}
	if place, err = place.Clean(); err != nil {
		return err
	}
	if summary, _ := n.service.Summary(key); summary.Settings.Cluster(place.Cluster).Check.Type != catalog.CheckNone {
		return catalog.ErrCheckRunning
	}
	_, err = change(onBehalf(ctx, by), naming.Pair{Service: key, Addr: place.Addr})
	return err
}
