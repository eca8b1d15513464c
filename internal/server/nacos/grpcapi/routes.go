package grpcapi

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// A Route is one request type that the server serves.
type Route struct {
	Type   string
	Access ops.Access

	response string
	handle   handler
}

// Routes returns every request type that the server serves.
func Routes() []Route {
	return []Route{
		{wire.TypeServerCheck, ops.Public, wire.TypeServerCheckResponse, checkServer},
		{wire.TypeHealthCheck, ops.Public, "HealthCheckResponse", checkHealth},

		{wire.TypeInstance, ops.Write, "InstanceResponse", decoded(changeInstance)},
		{wire.TypeBatchInstance, ops.Write, "BatchInstanceResponse", decoded(registerBatch)},
		{wire.TypePersistentInstance, ops.Write, "InstanceResponse", decoded(changePersistentInstance)},
		{wire.TypeSubscribeService, ops.Read, "SubscribeServiceResponse", decoded(subscribe)},
		{wire.TypeServiceQuery, ops.Read, "QueryServiceResponse", decoded(queryService)},
		{wire.TypeServiceList, ops.Filtered, "ServiceListResponse", decoded(listServices)},

		{wire.TypeConfigQuery, ops.Read, "ConfigQueryResponse", decoded(queryConfig)},
		{wire.TypeConfigPublish, ops.Write, "ConfigPublishResponse", decoded(publishConfig)},
		{wire.TypeConfigRemove, ops.Write, "ConfigRemoveResponse", decoded(removeConfig)},
		{wire.TypeConfigBatchListen, ops.Read, "ConfigChangeBatchListenResponse", decoded(listenToConfigs)},

		{wire.TypeNamingFuzzyWatch, ops.Filtered, "NamingFuzzyWatchResponse", watchNames(auth.Naming)},
		{wire.TypeConfigFuzzyWatch, ops.Filtered, "ConfigFuzzyWatchResponse", watchNames(auth.Config)},
		{wire.TypeLockOperation, ops.Write, "LockOperationResponse", decoded(operateLock)},
	}
}

// abilities are the optional parts of the protocol that Routes covers.
func abilities() map[string]bool {
	return map[string]bool{"supportPersistentInstanceByGrpc": true, "fuzzyWatch": true, "lock": true}
}

func checkServer(_ context.Context, c call) (any, error) {
	if s := c.conn.server; c.conn.state() == opening && s.Count() >= s.opts.MaxConnections {
		return nil, protocolError{wire.CodeOverLimit, s.refuseFull().Error()}
	}
	return wire.ServerCheckResponse{Response: wire.OK(), ConnectionID: c.conn.client.ConnID, SupportAbilityNegotiation: true}, nil
}

func checkHealth(context.Context, call) (any, error) { return parts{[]byte(success + "}")}, nil }
