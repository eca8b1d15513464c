package grpcapi

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/memo"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// tag returns the tag that the client carries. Queries and listens must agree
// on it, or the SDK fetches in a loop.
func (c call) tag() string {
	return cmp.Or(c.Header(nacos.TagHeader), c.conn.client.Labels[nacos.TagHeader])
}

type responseKey struct{}

func queryConfig(ctx context.Context, c call, req wire.ConfigRequest) (any, error) {
	named := strings.TrimSpace(req.Tag)
	doc, err := ops.FetchConfig.Do(ctx, c.ops, c.caller(), ops.ConfigFetch{Key: nacos.ConfigKey(req.Config), Tag: cmp.Or(named, c.tag()), OnlyTag: named != ""})
	if field, ok := errors.AsType[*fault.FieldError](err); ok && field.Blank {
		err = config.ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	return memo.Get(&doc.Memo, responseKey{}, func() any { return parts{wire.MustMarshal(nacos.QueryResponse(doc.Document))} }), nil
}

func publishConfig(ctx context.Context, c call, req wire.ConfigPublishRequest) (any, error) {
	_, err := ops.PublishConfig.Do(ctx, c.ops, c.caller(), ops.Publication{
		Key: nacos.ConfigKey(req.Config), Content: req.Content, Meta: nacos.Meta(req.AdditionMap),
		IfMD5: strings.TrimSpace(req.CasMD5), BetaIPs: wire.SplitList(req.AdditionMap["betaIps"]),
		Tag: strings.TrimSpace(req.AdditionMap["tag"]), User: req.AdditionMap["src_user"],
	})
	return wire.OK(), err
}

func removeConfig(ctx context.Context, c call, req wire.ConfigRequest) (any, error) {
	_, err := ops.RemoveConfig.Do(ctx, c.ops, c.caller(), ops.ConfigDeletion{ConfigName: ops.NameConfig(nacos.ConfigKey(req.Config)), Tag: strings.TrimSpace(req.Tag)})
	return wire.OK(), err
}

func listenToConfigs(ctx context.Context, c call, req wire.ConfigBatchListenRequest) (any, error) {
	batch := ops.ConfigWatches{Watches: nacos.Each(req.Contexts, nacos.Watch), Tag: c.tag()}
	response := wire.ConfigChangeBatchListenResponse{Response: wire.OK()}
	if req.Listen != nil && !*req.Listen {
		_, err := ops.UnlistenToConfigs.Do(ctx, c.ops, c.caller(), batch)
		return response, err
	}
	changed, err := ops.ListenToConfigs.Do(ctx, c.ops, c.caller(), batch)
	response.ChangedConfigs = nacos.Each(changed, func(w listen.Watch) wire.Config {
		return wire.Config{DataID: w.Key.DataID, Group: w.Key.Group, Tenant: w.Spelling}
	})
	return response, err
}

// configPush tells a client that a config changed.
func configPush(p *wire.Payload, w listen.Watch, id uint64) {
	p.Body = wire.MustMarshal(wire.ConfigChangeNotifyRequest{Push: pushHead(id, "config"), DataID: w.Key.DataID, Group: w.Key.Group, Tenant: w.Spelling})
}
