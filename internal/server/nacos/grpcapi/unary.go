package grpcapi

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clip"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/h2"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// setupWait is how long a call waits for its connection's setup. Most SDKs only
// sleep 100 ms after sending it, so on a busy server a call can overtake it.
// It must be well under the SDKs' timeout of 3 s.
const setupWait = 2 * time.Second

// smallBody is the most that is decoded before its sender is known. A list of
// empty objects takes forty times its length in memory.
const smallBody = 32 << 10

// headerCost is about what a header takes in a map, beside its text.
const headerCost = 64

// A call is one unary request.
type call struct {
	*wire.Payload
	conn *conn
	ops  *ops.Ops
}

// caller returns who is calling. Credentials come with each call, not with the connection.
func (c call) caller() auth.Caller {
	caller := auth.Caller{Client: c.conn.who()}
	if len(c.Headers) == 0 {
		return caller
	}
	caller.Credentials = auth.Credentials{Token: c.token(), Username: c.Header("username"), Password: c.Header("password")}
	if caller.App == "" { // The naming connections of Go and Python say it only here.
		caller.App = shorten(c.Headers["app"])
	}
	return caller
}

func (c call) token() string {
	if token, ok := strings.CutPrefix(c.Header("Authorization"), "Bearer "); ok {
		return token
	}
	return c.Header("accessToken")
}

// A handler returns the response: a value for wire.Marshal, or parts.
type handler func(context.Context, call) (any, error)

// parts is a response that is encoded already.
type parts [][]byte

// A protocolError is sent as an ErrorResponse. SDKs take that for a fault of
// the connection and retry, so it is kept for what another try might cure and
// for what Nacos answers that way.
type protocolError struct {
	code    int
	message string
}

// errUnregistered makes an SDK reconnect and try again.
var errUnregistered = protocolError{wire.CodeUnregistered, "Connection is unregistered."}

func (e protocolError) Error() string { return e.message }

// decoded makes a handler of a function that takes the request's body.
func decoded[T any](handle func(context.Context, call, T) (any, error)) handler {
	return func(ctx context.Context, c call) (any, error) {
		var request T
		if err := wire.Unmarshal(c.Body, &request); err != nil {
			return nil, protocolError{wire.CodeUnreadable, fmt.Sprintf("unreadable %s: %s", c.Type, shorten(err.Error()))}
		}
		return handle(ctx, c, request)
	}
}

// shorten bounds text of the client's that is echoed or kept.
func shorten(s string) string {
	if len(s) <= 256 {
		return s
	}
	return strings.Clone(clip.Start(s, 256)) // Or it would pin the whole text.
}

// Call answers a unary call: at once if nothing can make it wait, which spares
// it a goroutine and lets it share a write with others.
func (c *conn) Call(ctx context.Context, stream *h2.Stream, message []byte) {
	request := call{Payload: new(wire.Payload), conn: c, ops: c.server.opts.Ops}
	if err := request.Decode(message); err != nil {
		stream.Fail(codes.Internal, "unreadable payload: "+err.Error())
		return
	}
	if request.Type == wire.TypeServerCheck {
		stream.SetHeader(wire.RollcallHeader, "1")
	}
	c.noteSender(request.ClientIP)
	if c.shared {
		c.server.metrics.failures.WithLabelValues("other", "protocol").Inc()
		stream.Reply(errorResponse(errShared).Encode())
		return
	}
	if request.prompt() {
		stream.Reply(c.server.answer(ctx, request).Encode())
		return
	}
	request.Body = slices.Clone(request.Body)
	stream.Detach(ctx, len(message)+headerCost*len(request.Headers), func(ctx context.Context) {
		stream.Reply(c.server.answer(ctx, request).Encode())
	})
}

// prompt reports whether the call waits for no setup, password hash, disk or peer.
func (c call) prompt() bool {
	if c.Type == wire.TypeServerCheck {
		return true
	}
	if c.conn.state() == opening || !c.identifiable() {
		return false
	}
	switch alone := c.conn.server.opts.Alone; c.Type {
	case wire.TypeHealthCheck, wire.TypeInstance, wire.TypeBatchInstance, wire.TypeSubscribeService, wire.TypeServiceQuery, typeConfirm:
		return true
	case wire.TypeConfigQuery, wire.TypeConfigBatchListen:
		return alone != nil && alone()
	default:
		return false
	}
}

// identifiable reports whether the caller's credentials can be judged at once. A
// password takes a hash, and a token that is new or bad a question to the leader.
func (c call) identifiable() bool {
	token, knows := c.token(), c.conn.server.opts.KnowsToken
	if token == "" {
		return c.Header("username") == ""
	}
	return knows != nil && knows(token)
}

// answer does what a call asks. A failure is a message too, never a gRPC status.
func (s *Server) answer(ctx context.Context, c call) (answer *wire.Payload) {
	defer s.survive(c.Type, func() { answer = errorResponse(protocolError{wire.CodeFailed, "internal error; see the server's log"}) })
	if c.Type != wire.TypeServerCheck && !c.conn.awaitSetup(ctx) {
		return errorResponse(errUnregistered)
	}
	c.conn.hear()
	c.conn.introduce(c.Headers)
	r, ok := s.routes[c.Type]
	if !ok {
		s.metrics.failures.WithLabelValues("other", string(fault.Unsupported)).Inc()
		return errorResponse(protocolError{wire.CodeNoHandler, fmt.Sprintf("request type %q is not supported by Rollcall", shorten(c.Type))})
	}
	if len(c.Body) > smallBody && c.Type == typeConfirm { // It has no credentials to check.
		return errorResponse(protocolError{wire.CodeBadParameter, fmt.Sprintf("a confirmation is limited to %d bytes", smallBody)})
	}
	if len(c.Body) > smallBody && r.Access != ops.Public {
		if _, err := s.opts.Gate.Identify(ctx, c.caller()); err != nil {
			return s.failure(c, r.Route, err)
		}
	}
	start := time.Now()
	response, err := r.handle(ctx, c)
	r.timer.Observe(time.Since(start).Seconds())
	if r.Access != ops.Public && err == nil {
		c.conn.link.Trust()
	}
	if err != nil && c.conn.state() == ended {
		return errorResponse(errUnregistered)
	} else if err != nil {
		return s.failure(c, r.Route, err)
	}
	if p, ok := response.(parts); ok {
		return &wire.Payload{Type: r.response, Rest: p}
	}
	return &wire.Payload{Type: r.response, Body: wire.MustMarshal(response)}
}

// awaitSetup reports whether the connection is, or shortly becomes, a client.
func (c *conn) awaitSetup(ctx context.Context) bool {
	if c.state() == opening {
		select {
		case <-c.ready:
		case <-c.done:
		case <-ctx.Done():
		case <-time.After(setupWait):
			c.noteStray()
		}
	}
	return c.state() == live
}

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
		{typeConfirm, ops.Public, "HealthCheckResponse", decoded(confirm)},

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
var abilities = map[string]bool{"supportPersistentInstanceByGrpc": true, "fuzzyWatch": true, "lock": true}

func checkServer(_ context.Context, c call) (any, error) {
	if s := c.conn.server; c.conn.state() == opening && s.Count() >= s.opts.MaxConnections {
		return nil, protocolError{wire.CodeOverLimit, s.refuseFull().Error()}
	}
	return wire.ServerCheckResponse{Response: wire.OK(), ConnectionID: c.conn.client.ConnID, SupportAbilityNegotiation: true}, nil
}

func checkHealth(context.Context, call) (any, error) { return parts{[]byte(success + "}")}, nil }
