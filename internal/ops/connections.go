package ops

import (
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// ListClientIDs returns, in order, the clients of the services that the caller may read.
var ListClientIDs = declareOnRegistry(Spec{Access: Filtered}, func(c call, _ None) ([]string, error) {
	return c.Naming.ClientIDs(c, c.readableServices()), nil
})

// GetClient returns what the client with an ID publishes and subscribes to, of what the caller may read.
var GetClient = declareOnRegistry(Spec{Access: Filtered}, func(c call, id string) (naming.Client, error) {
	client, found := c.Naming.Client(c, id, c.readableServices())
	if !found {
		return client, fault.Errorf(fault.NotFound, "clientId [ %.256s ] not exist", id) // Nacos's words.
	}
	return client, nil
})

// BrowseClients lists the SDK connections of all nodes.
var BrowseClients = declare(Spec{Access: Admin}, func(c call, in inspect.BrowseClients) (inspect.ClientList, error) {
	return c.Fleet.Clients(c, in), nil
})

// ListConnections returns the SDK connections of this node.
var ListConnections = declare(Spec{Access: Admin}, func(c call, _ None) ([]auth.Client, error) { return c.SDKs.Clients(), nil })

// ShedClient makes the connection with an ID connect again. It is no error if it has gone already.
var ShedClient = declareChange(Spec{Access: Admin}, func(c call, id string) error {
	told := c.SDKs.ShedClient(id)
	if told > 0 {
		c.recordEvent(timeline.Membership, "shed", message.NewDetail("connections.shed-one", id))
	}
	return nil
})

// ShedDownTo makes clients connect again until a number of them are left.
var ShedDownTo = declareChange(Spec{Access: Admin}, func(c call, keep int) error {
	if keep < 0 {
		return fault.New(fault.Invalid, "connections.negative")
	}
	told := c.SDKs.Shed(c.SDKs.Count() - keep)
	if told > 0 {
		c.recordEvent(timeline.Membership, "shed", message.NewDetail("connections.shed-surplus", keep, told))
	}
	return nil
})

// recordEvent puts what the caller did to this node on the timeline.
func (c call) recordEvent(kind timeline.Kind, cause string, detail message.Detail) {
	c.Events.Record(timeline.Event{Kind: kind, Cause: cause, Detail: detail, Actor: c.who.Name(), Client: c.caller.IP})
}
