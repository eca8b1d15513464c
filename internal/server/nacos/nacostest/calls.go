package nacostest

import (
	"cmp"
	"context"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// Service returns a service's full name in the connection's namespace and group.
func (c *Conn) Service(name string) wire.Service {
	return wire.Service{Namespace: cmp.Or(c.opts.Namespace, "public"), GroupName: c.opts.Group, ServiceName: name}
}

// Register makes instance the connection's one instance of a service or, if it
// is not ephemeral, adds a persistent one. See wire.NewInstance.
func (c *Conn) Register(ctx context.Context, service string, instance wire.Instance) error {
	return c.change(ctx, wire.Register, service, instance)
}

// Deregister is the inverse of Register.
func (c *Conn) Deregister(ctx context.Context, service string, instance wire.Instance) error {
	return c.change(ctx, wire.Deregister, service, instance)
}

func (c *Conn) change(ctx context.Context, verb, service string, instance wire.Instance) error {
	requestType := wire.TypeInstance
	if !instance.Ephemeral {
		requestType = wire.TypePersistentInstance
	}
	return c.Call(ctx, requestType, wire.InstanceRequest{Service: c.Service(service), Type: verb, Instance: &instance}, nil)
}

// RegisterBatch replaces the connection's instances of a service.
func (c *Conn) RegisterBatch(ctx context.Context, service string, instances ...wire.Instance) error {
	request := wire.InstanceRequest{Service: c.Service(service), Type: wire.BatchRegister, Instances: append([]wire.Instance{}, instances...)}
	return c.Call(ctx, wire.TypeBatchInstance, request, nil)
}

// Query returns a service's instances.
func (c *Conn) Query(ctx context.Context, service string) (wire.ServiceInfo, error) {
	return c.serviceInfo(ctx, wire.TypeServiceQuery, wire.ServiceQueryRequest{Service: c.Service(service)})
}

// Subscribe returns a service's instances. Later lists go to Options.OnService.
func (c *Conn) Subscribe(ctx context.Context, service string) (wire.ServiceInfo, error) {
	return c.serviceInfo(ctx, wire.TypeSubscribeService, wire.SubscribeServiceRequest{Service: c.Service(service), Subscribe: true})
}

// Unsubscribe is the inverse of Subscribe.
func (c *Conn) Unsubscribe(ctx context.Context, service string) error {
	return c.Call(ctx, wire.TypeSubscribeService, wire.SubscribeServiceRequest{Service: c.Service(service)}, nil)
}

func (c *Conn) serviceInfo(ctx context.Context, requestType string, request any) (wire.ServiceInfo, error) {
	var answer wire.ServiceInfoMessage
	err := c.Call(ctx, requestType, request, &answer)
	return answer.ServiceInfo, err
}

// Config returns a config's full name in the connection's namespace and group.
func (c *Conn) Config(dataID string) wire.Config {
	return wire.Config{DataID: dataID, Group: c.opts.Group, Tenant: c.opts.Namespace}
}

// Publish writes a config.
func (c *Conn) Publish(ctx context.Context, dataID, content string) error {
	return c.Call(ctx, wire.TypeConfigPublish, wire.ConfigPublishRequest{Config: c.Config(dataID), Content: content}, nil)
}

// Get reads a config. If it is absent, wire.ErrorCode of the error is wire.CodeNoSuchConfig.
func (c *Conn) Get(ctx context.Context, dataID string) (wire.ConfigQueryResponse, error) {
	var answer wire.ConfigQueryResponse
	err := c.Call(ctx, wire.TypeConfigQuery, wire.ConfigRequest{Config: c.Config(dataID)}, &answer)
	return answer, err
}

// Remove deletes a config.
func (c *Conn) Remove(ctx context.Context, dataID string) error {
	return c.Call(ctx, wire.TypeConfigRemove, wire.ConfigRequest{Config: c.Config(dataID)}, nil)
}

// Listen says that the client holds md5 of a config, and reports whether the
// server has another version. Later changes go to Options.OnConfig.
func (c *Conn) Listen(ctx context.Context, dataID, md5 string) (changed bool, err error) {
	var answer wire.ConfigChangeBatchListenResponse
	err = c.Call(ctx, wire.TypeConfigBatchListen, wire.ConfigBatchListenRequest{
		Contexts: []wire.ConfigListenContext{{Config: c.Config(dataID), MD5: md5}},
	}, &answer)
	return len(answer.ChangedConfigs) > 0, err
}
