package grpcapi

import (
	"context"
	"errors"
	"strconv"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func serviceKey(s wire.Service) catalog.ServiceKey {
	return nacos.ServiceKey(s.Namespace, s.GroupName, s.ServiceName)
}

func changeInstance(ctx context.Context, c call, req wire.InstanceRequest) (any, error) {
	switch {
	case req.Instance != nil && req.Type == wire.Register:
		return register(ctx, c, req, nacos.Instance(*req.Instance))
	case req.Instance != nil && req.Type == wire.Deregister:
		in := ops.SessionDeregistration{ServiceKey: serviceKey(req.Service), Session: c.conn.session, Addr: nacos.Instance(*req.Instance).Addr}
		_, err := ops.DeregisterInSession.Do(ctx, c.ops, c.caller(), in)
		return changed(req, err)
	}
	return nil, malformed(req)
}

func registerBatch(ctx context.Context, c call, req wire.InstanceRequest) (any, error) {
	if req.Type != wire.BatchRegister {
		return nil, malformed(req)
	}
	return register(ctx, c, req, nacos.Each(req.Instances, nacos.Instance)...)
}

func register(ctx context.Context, c call, req wire.InstanceRequest, instances ...catalog.Instance) (any, error) {
	in := ops.SessionRegistration{ServiceKey: serviceKey(req.Service), Session: c.conn.session, Instances: instances}
	_, err := ops.RegisterInSession.Do(ctx, c.ops, c.caller(), in)
	return changed(req, err)
}

func changePersistentInstance(ctx context.Context, c call, req wire.InstanceRequest) (any, error) {
	if req.Instance == nil {
		return nil, malformed(req)
	}
	key, instance := serviceKey(req.Service), nacos.Instance(*req.Instance)
	instance.Ephemeral = false // The request's type decides.
	switch req.Type {
	case wire.Register:
		_, err := ops.Register.Do(ctx, c.ops, c.caller(), ops.ServiceInstance{ServiceKey: key, Instance: instance})
		return changed(req, err)
	case wire.Deregister:
		_, err := ops.Deregister.Do(ctx, c.ops, c.caller(), ops.ServiceAddress{ServiceKey: key, Addr: instance.Addr})
		return changed(req, err)
	}
	return nil, malformed(req)
}

func malformed(req wire.InstanceRequest) error {
	if req.Instance == nil && (req.Type == wire.Register || req.Type == wire.Deregister) {
		return protocolError{wire.CodeBadParameter, "Instance can not be null."}
	}
	return protocolError{wire.CodeBadParameter, "Unsupported request type " + shorten(req.Type)}
}

func changed(req wire.InstanceRequest, err error) (any, error) {
	if errors.Is(err, catalog.ErrServicePersistent) || errors.Is(err, catalog.ErrServiceEphemeral) || errors.Is(err, catalog.ErrBadTiming) {
		return nil, protocolError{wire.CodeBadParameter, nacos.Reword(err, serviceKey(req.Service)).Error()}
	}
	return changedReplies[req.Type], err
}

// changedReplies are made once, for each type of request that is not malformed.
var changedReplies = map[string]any{
	wire.Register: changedReply(wire.Register), wire.Deregister: changedReply(wire.Deregister), wire.BatchRegister: changedReply(wire.BatchRegister),
}

func changedReply(requestType string) parts {
	return parts{[]byte(success + `,"type":"` + requestType + `"}`)}
}

func subscribe(ctx context.Context, c call, req wire.SubscribeServiceRequest) (any, error) {
	operation := ops.Unsubscribe
	if req.Subscribe {
		operation = ops.Subscribe
	}
	list, err := operation.Do(ctx, c.ops, c.caller(), ops.SessionQuery{ServiceKey: serviceKey(req.Service), Session: c.conn.session, Clusters: req.Clusters})
	if err != nil {
		return nil, err
	}
	return withList(success+`,"message":"success"`, list, false), nil
}

func queryService(ctx context.Context, c call, req wire.ServiceQueryRequest) (any, error) {
	operation, key := ops.Query, serviceKey(req.Service)
	if key.Name == "" {
		operation = ops.QueryNameless
	}
	list, err := operation.Do(ctx, c.ops, c.caller(), ops.SessionQuery{ServiceKey: key, Session: c.conn.session, Clusters: req.Cluster})
	if err != nil {
		return nil, err
	}
	return withList(success, list, req.HealthyOnly), nil
}

// success is wire.OK as the start of a JSON object.
const success = `{"resultCode":200,"errorCode":0,"success":true`

// listEnd closes a list, and the message around it.
var listEnd = []byte("}}")

// withList finishes a JSON object with a serviceInfo member.
func withList(start string, list naming.List, healthyOnly bool) parts {
	b := append(append(make([]byte, 0, 320), start...), `,"serviceInfo":`...)
	head, hosts := nacos.List{List: list, HealthyOnly: healthyOnly}.Append(b)
	return parts{head, hosts, listEnd}
}

func listPush(p *wire.Payload, list naming.List, id uint64) {
	b := strconv.AppendUint(append(p.Body, `{"requestId":"`...), id, 10)
	head, hosts := nacos.List{List: list}.Append(append(b, `","headers":{},"module":"naming","serviceInfo":`...))
	p.Body, p.Rest = head, append(p.Rest, hosts, listEnd)
}

func listServices(ctx context.Context, c call, req wire.ServiceListRequest) (any, error) {
	key := nacos.ServiceKey(req.Namespace, req.GroupName, "")
	services, err := ops.ListServices.Do(ctx, c.ops, c.caller(), ops.ServiceFilter{Namespace: key.Namespace, Group: key.Group})
	names := nacos.Each(nacos.Page(services, req.PageNo, req.PageSize), nacos.BareName)
	return wire.ServiceListResponse{Response: wire.OK(), Count: len(services), ServiceNames: names}, err
}
