package api

import (
	"context"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func (s *Server) timelineRoutes() {
	handle(s, Route{
		Pattern: "GET /timeline", Access: Filtered, ID: "read-timeline",
		Summary:     "Read the newest events of all nodes",
		Description: "Works without a quorum. Nodes that do not answer are named in `unreachable`.",
	}, func(ctx context.Context, caller auth.Caller, in *timelineInput) (timeline.Page, error) {
		return s.ops.Timeline.Read(ctx, caller, in.query())
	})
	handleResponse(s, Route{
		Pattern: "GET /timeline/stream", Access: Filtered, ID: "follow-timeline",
		Summary: "Follow the timeline",
		Description: "Server-sent events. The first, named `page`, is what `read-timeline` returns. " +
			"Each later one, named `event`, is one event as it happens.",
	}, s.followTimeline)
}

type timelineInput struct {
	Since     Duration `query:"since" doc:"Leave out events older than this, such as 15m."`
	Kinds     []string `query:"kind" doc:"Kinds of event, separated by commas."`
	Namespace string   `query:"namespace"`
	Group     string   `query:"group"`
	Service   string   `query:"service"`
	DataID    string   `query:"dataId"`
	Address   string   `query:"address" doc:"An instance's ip or ip:port."`
	Limit     int      `query:"limit" default:"100" doc:"How many of the newest events to return."`
}

func (in *timelineInput) query() ops.TimelineQuery {
	q := ops.TimelineQuery{Limit: in.Limit, Filter: timeline.Filter{
		Namespace: in.Namespace, Group: in.Group, Service: in.Service, DataID: in.DataID, Address: in.Address,
	}}
	if in.Since.Duration > 0 {
		q.Since = time.Now().Add(-in.Since.Duration)
	}
	for _, kind := range in.Kinds {
		q.Kinds = append(q.Kinds, timeline.Kind(kind))
	}
	return q
}

func (s *Server) followTimeline(ctx context.Context, caller auth.Caller, in *timelineInput) (*huma.StreamResponse, error) {
	q := in.query()
	page, err := s.ops.Timeline.Read(ctx, caller, q)
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(c huma.Context) {
		_, w := humago.Unwrap(c)
		streamEvents(ctx, w, func(send func(name string, value any) error) error {
			if err := send("page", page); err != nil {
				return err
			}
			return s.ops.Timeline.Follow(ctx, caller, q.Filter, page, func(e timeline.Event) error { return send("event", e) })
		})
	}}, nil
}
