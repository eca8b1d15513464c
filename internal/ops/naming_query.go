package ops

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// Services returns, in order, the services that the caller may read: those of a
// namespace, or of all for "", and of a group, or of all for "".
func (n *Naming) Services(ctx context.Context, caller auth.Caller, namespace, group string) ([]catalog.Summary, error) {
	who, err := n.identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	if err := auth.RequireList(who, namespace); err != nil {
		return nil, err
	}
	services := slices.DeleteFunc(n.service.Services(namespace), func(s catalog.Summary) bool {
		return group != "" && s.Key.Group != group || !who.Can(auth.Read, serviceResource(s.Key))
	})
	for i := range services {
		hidePasswords(&services[i].Settings)
	}
	return services, nil
}

// Service returns one service with all its instances and who claims them.
func (n *Naming) Service(ctx context.Context, caller auth.Caller, key catalog.ServiceKey) (naming.Detail, error) {
	if _, err := n.admit(ctx, caller, auth.Principal.Require, auth.Read, &key); err != nil {
		return naming.Detail{}, err
	}
	detail, exists := n.service.Detail(key)
	if !exists {
		return naming.Detail{}, catalog.ErrServiceNotFound.Withf("there is no service %v", key)
	}
	hidePasswords(&detail.Settings)
	return detail, nil
}

// Details is Services with the instances of each, which it reads as they are asked for.
func (n *Naming) Details(ctx context.Context, caller auth.Caller, namespace, group string) (iter.Seq[naming.Detail], error) {
	services, err := n.Services(ctx, caller, namespace, group)
	return func(yield func(naming.Detail) bool) {
		for detail := range n.service.Details(services) {
			hidePasswords(&detail.Settings)
			if !yield(detail) {
				return
			}
		}
	}, err
}

// identifyUser is identify for what no application needs.
func (n *Naming) identifyUser(ctx context.Context, caller auth.Caller) (auth.Principal, error) {
	who, err := n.identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	return who, auth.RequireLogin(who)
}

// Inspect asks every node for the subscribers of a service, and for its
// evidence about the instances that it is responsible for.
func (n *Naming) Inspect(ctx context.Context, caller auth.Caller, question naming.Question) ([]peer.Reply[naming.Report], error) {
	if _, err := n.admit(ctx, caller, auth.Principal.Operate, auth.Read, &question.Service); err != nil {
		return nil, err
	}
	return n.service.Inspect(ctx, question), nil
}

// ClientIDs returns, in order, the clients of the services that the caller may read.
func (n *Naming) ClientIDs(ctx context.Context, caller auth.Caller) ([]string, error) {
	who, err := n.identifyUser(ctx, caller)
	if err != nil {
		return nil, err
	}
	return n.service.ClientIDs(ctx, readableServices(who)), nil
}

// Client returns what a client publishes and subscribes to, of what the caller may read.
func (n *Naming) Client(ctx context.Context, caller auth.Caller, id string) (naming.Client, error) {
	who, err := n.identifyUser(ctx, caller)
	if err != nil {
		return naming.Client{}, err
	}
	client, found := n.service.Client(ctx, id, readableServices(who))
	if !found {
		return client, fault.Errorf(fault.NotFound, "clientId [ %.256s ] not exist", id)
	}
	return client, nil
}

// Stats returns this node's figures, which name nothing.
func (n *Naming) Stats(ctx context.Context, caller auth.Caller) (naming.Stats, error) {
	if _, err := n.identify(ctx, caller); err != nil {
		return naming.Stats{}, err
	}
	return n.service.Stats(), nil
}

func hidePasswords(settings *catalog.Settings) {
	settings.Clusters = maps.Clone(settings.Clusters)
	for name, cluster := range settings.Clusters {
		cluster.Check.Password = ""
		settings.Clusters[name] = cluster
	}
}
