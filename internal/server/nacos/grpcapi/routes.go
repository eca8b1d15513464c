package grpcapi

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// A Route is one request type that the door serves.
type Route struct {
	Type   string
	Access nacos.Rule

	response string
	handle   handler
}

// Routes returns every request type that the door serves.
func Routes() []Route {
	return []Route{
		{wire.TypeServerCheck, nacos.Open, wire.TypeServerCheckResponse, checkServer},
		{wire.TypeHealthCheck, nacos.Open, "HealthCheckResponse", checkHealth},

		{wire.TypeInstance, nacos.Write, "InstanceResponse", decoded(changeInstance)},
		{wire.TypeBatchInstance, nacos.Write, "BatchInstanceResponse", decoded(registerBatch)},
		{wire.TypePersistentInstance, nacos.Write, "InstanceResponse", decoded(changePersistentInstance)},
		{wire.TypeSubscribeService, nacos.Read, "SubscribeServiceResponse", decoded(subscribe)},
		{wire.TypeServiceQuery, nacos.Read, "QueryServiceResponse", decoded(queryService)},
		{wire.TypeServiceList, nacos.Login, "ServiceListResponse", decoded(listServices)},

		{wire.TypeConfigQuery, nacos.Read, "ConfigQueryResponse", decoded(queryConfig)},
		{wire.TypeConfigPublish, nacos.Write, "ConfigPublishResponse", decoded(publishConfig)},
		{wire.TypeConfigRemove, nacos.Write, "ConfigRemoveResponse", decoded(removeConfig)},
		{wire.TypeConfigBatchListen, nacos.Read, "ConfigChangeBatchListenResponse", decoded(listenToConfigs)},

		{wire.TypeNamingFuzzyWatch, nacos.Login, "NamingFuzzyWatchResponse", watchNames(auth.Naming)},
		{wire.TypeConfigFuzzyWatch, nacos.Login, "ConfigFuzzyWatchResponse", watchNames(auth.Config)},
		{wire.TypeLockOperation, nacos.Write, "LockOperationResponse", decoded(operateLock)},
	}
}

// abilities are the optional parts of the protocol that Routes covers.
func abilities() map[string]bool {
	return map[string]bool{"supportPersistentInstanceByGrpc": true, "fuzzyWatch": true, "lock": true}
}

func checkServer(_ context.Context, c call) (any, error) {
	if d := c.conn.door; c.conn.state() == opening && d.Count() >= d.opts.MaxConnections {
		return nil, protocolError{wire.CodeOverLimit, d.refuseFull().Error()}
	}
	return wire.ServerCheckResponse{Response: wire.OK(), ConnectionID: c.conn.client.ConnID, SupportAbilityNegotiation: true}, nil
}

func checkHealth(context.Context, call) (any, error) { return parts{[]byte(success + "}")}, nil }
