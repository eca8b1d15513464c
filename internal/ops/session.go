package ops

import (
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/push/fuzzy"
)

// OpenSession starts the session of a gRPC connection, whose pushes go to sink.
// That grants nothing: each request brings its own credentials.
func (o *Ops) OpenSession(client auth.Client, sink naming.Sink) *naming.Session {
	return o.domain.Naming.Open(client, sink)
}

// SessionRegistration is the request of RegisterInSession, which takes Instances over.
type SessionRegistration struct {
	catalog.ServiceKey
	Session   *naming.Session
	Instances []catalog.Instance
}

// RegisterInSession replaces the ephemeral instances that a connection has in a service.
var RegisterInSession = declareServiceChange(registering, func(c call, key catalog.ServiceKey, in SessionRegistration) error {
	return c.Naming.Instances.Register(in.Session, c.publisher(), key, in.Instances)
})

// SessionDeregistration is the request of DeregisterInSession.
type SessionDeregistration struct {
	catalog.ServiceKey
	Session *naming.Session
	Addr    catalog.Addr
}

// DeregisterInSession removes all that a connection has in a service, whatever Addr is.
var DeregisterInSession = declareServiceChange(registering, func(c call, key catalog.ServiceKey, in SessionDeregistration) error {
	return c.Naming.Instances.Deregister(in.Session, c.publisher(), naming.Pair{Service: key, Addr: in.Addr})
})

// SessionQuery is a connection's request for the list of a service.
type SessionQuery struct {
	catalog.ServiceKey
	Session  *naming.Session
	Clusters string
}

var readList = Spec{Access: Read, ForApplications: true}

// Subscribe returns a service's list and has it pushed, now and at each change.
var Subscribe = declareOnService(readList, func(c call, key catalog.ServiceKey, in SessionQuery) (naming.List, error) {
	return c.Naming.Subscribers.Subscribe(in.Session, key, in.Clusters, c.readableServices())
})

// Unsubscribe ends a subscription and returns the list.
var Unsubscribe = declareOnService(readList, func(c call, key catalog.ServiceKey, in SessionQuery) (naming.List, error) {
	return c.Naming.Subscribers.Unsubscribe(in.Session, key, in.Clusters)
})

// SessionConfirmation is the request of Confirm.
type SessionConfirmation struct {
	naming.Confirmation
	Session *naming.Session
}

// Confirm takes no right: a connection speaks only for the subscriptions that it was allowed.
var Confirm = declareChange(Spec{Access: Public}, func(c call, in SessionConfirmation) error {
	return c.Naming.Subscribers.Confirm(in.Session, in.Confirmation)
})

// Query returns a service's list once.
var Query = declareOnService(readList, func(c call, key catalog.ServiceKey, in SessionQuery) (naming.List, error) {
	return c.Naming.Subscribers.Query(in.Session, key, in.Clusters)
})

// QueryNameless is Query for a blank name. No service can have that, so its list is certainly empty.
var QueryNameless = declare(readList, func(c call, in SessionQuery) (naming.List, error) {
	return naming.List{View: &catalog.View{Key: in.ServiceKey}, Clusters: in.Clusters, CacheTime: c.Naming.Settings.Switches().CacheTime}, nil
})

// OpenWatches starts the fuzzy watches of a connection, whose pushes go to sink. It grants nothing.
func (o *Ops) OpenWatches(sink fuzzy.Sink) *fuzzy.Session { return o.domain.Names.Open(sink) }

// NameWatch starts or renews a fuzzy watch of a connection, or cancels it.
type NameWatch struct {
	fuzzy.Request
	Session *fuzzy.Session
	Cancel  bool
}

// WatchNames tells a connection of the services or configs that its user may read.
var WatchNames = declareChange(Spec{Access: Filtered, ForApplications: true}, func(c call, in NameWatch) error {
	err := in.Pattern.Check()
	if err == nil && c.who.Name() == "" { // Where refusals are only observed, a caller without a login goes on the report.
		err = c.who.Require(auth.Read, auth.Resource(in.Pattern))
	}
	switch {
	case err != nil:
		return err
	case in.Cancel:
		in.Session.Cancel(in.Pattern)
		return nil
	}
	who, readable := c.who, c.Configs.ReadableBy(c.who) // The watch outlives the call.
	return c.Names.Watch(c, in.Session, in.Request, func(key fuzzy.Key) bool {
		if key.Area == auth.Config {
			return readable(config.Key{Namespace: key.Namespace, Group: key.Group, DataID: key.Name})
		}
		return who.Can(auth.Read, key)
	})
})
