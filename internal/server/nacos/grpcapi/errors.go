package grpcapi

import (
	"errors"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/push/fuzzy"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func errorResponse(e protocolError) *wire.Payload {
	failure := wire.Failure(e.code, e.message)
	if e.code == wire.CodeBadParameter { // As in an ErrorResponse that Nacos makes of an exception.
		failure.ResultCode = e.code
	}
	return &wire.Payload{Type: wire.TypeErrorResponse, Body: wire.MustMarshal(failure)}
}

// failure turns an operation's error into the answer that SDKs handle rightly.
func (s *Server) failure(c call, r Route, err error) *wire.Payload {
	s.refusals.Note(c.conn.client, c.Type, err)
	if e, ok := errors.AsType[protocolError](err); ok {
		s.metrics.failures.WithLabelValues(r.Type, "protocol").Inc()
		return errorResponse(e)
	}
	reworded := nacos.Reword(err, catalog.ServiceKey{})
	f := fault.From(reworded)
	s.metrics.failures.WithLabelValues(r.Type, string(f.Kind)).Inc()
	failure := wire.Failure(wire.CodeFailed, f.Message)
	switch f.Kind {
	case fault.NotFound:
		if r.Type == wire.TypeConfigQuery {
			failure.ErrorCode = wire.CodeNoSuchConfig
		}
	case fault.Invalid, fault.TooLarge:
		switch {
		case errors.Is(reworded, nacos.ErrIllegalParam):
			failure = wire.Failure(wire.CodeBadParameter, "Param check invalid:"+f.Message)
		case r.Type == wire.TypeConfigRemove: // Nacos gives that refusal no code.
			failure.ErrorCode = 0
		default:
			failure.ErrorCode = wire.CodeBadParameter
		}
	case fault.Unauthenticated, fault.Forbidden:
		failure.ErrorCode = wire.CodeForbidden
	case fault.Throttled:
		failure.ErrorCode = wire.CodeOverLimit
	case fault.Internal:
		s.opts.Logger.Error("a gRPC request failed", "type", r.Type, "error", err)
	default:
	}
	if errors.Is(err, fuzzy.ErrTooManyPatterns) {
		failure = wire.Failure(wire.CodeTooManyPatterns, f.Message)
	} else if errors.Is(err, fuzzy.ErrTooManyMatches) {
		failure = wire.Failure(wire.CodeTooManyMatches, f.Message)
	}
	// The Go SDK reads a typed failure of a naming query as an empty list, which
	// "I cannot tell now" must never become; an ErrorResponse makes it try again.
	lists := r.Type == wire.TypeSubscribeService || r.Type == wire.TypeServiceQuery || r.Type == wire.TypeServiceList
	if lists && (f.Kind == fault.Unavailable || f.Kind == fault.Internal || f.Kind == fault.Throttled) {
		return errorResponse(protocolError{wire.CodeFailed, f.Message})
	}
	var body any = failure
	switch r.Type {
	case wire.TypeServiceList: // Python cannot read even a failure without the list.
		body = wire.ServiceListResponse{Response: failure}
	case wire.TypeConfigQuery:
		body = struct {
			wire.Response
			LastModified int64 `json:"lastModified"`
			Beta         bool  `json:"beta"`
		}{Response: failure}
	}
	return &wire.Payload{Type: r.response, Body: wire.MustMarshal(body)}
}
