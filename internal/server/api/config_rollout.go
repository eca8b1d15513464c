package api

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (s *Server) configRolloutRoutes() {
	handle(s, Route{
		Pattern: "GET /config/status", Access: Read, ID: "config-status",
		Summary: "Show which listener has which version, on all nodes",
	}, s.configStatus)
	handleResponse(s, Route{
		Pattern: "POST /config/report", Access: Read, ForApplications: true, ID: "report-config",
		Summary: "Say that an application applied or rejected a config",
		Description: "`ip`, `app` and `labels` must be those of the application's listener, as `config-status` shows them, " +
			"and the caller must be the listener's user, or one who may write the config.",
	}, s.reportConfig)
	handle(s, Route{
		Pattern: "GET /config/rollout", Access: Read, ID: "get-rollout", Summary: "Show the rollout that a config is in, or its last one",
	}, func(ctx context.Context, caller auth.Caller, in *ConfigName) (ops.ConfigRollout, error) {
		return s.ops.Configs.Rollout(ctx, caller, in.key())
	})
	handle(s, Route{
		Pattern: "POST /config/rollout", Access: Operate, ID: "move-rollout", Summary: "Promote, abort, pause, resume or widen a rollout",
	}, s.moveRollout)
}

// Audience selects the listeners that meet all conditions given.
type Audience struct {
	IPs     []string          `json:"ips,omitempty" doc:"Addresses or CIDR ranges."`
	Labels  map[string]string `json:"labels,omitempty"`
	Percent int               `json:"percent,omitempty" minimum:"0" maximum:"100"`
}

func (a Audience) rule() config.Rule {
	return config.Rule{IPs: a.IPs, Labels: a.Labels, Percent: a.Percent}
}

type stage struct {
	Audience
	Steps            []int    `json:"steps,omitempty" doc:"Rising percentages. They make the rollout automatic."`
	SettleForFetched bool     `json:"settleForFetched,omitempty" doc:"Pass a step without reports from the applications."`
	Window           Duration `json:"window,omitzero" doc:"How long a step may take to be confirmed. 2m unless given."`
	Soak             Duration `json:"soak,omitzero" doc:"How long to watch a confirmed step. 30s unless given."`
	CheckURL         string   `json:"checkUrl,omitempty" doc:"Roll back unless it answers 2xx, or if it is a Prometheus query with samples."`
}

func (s *stage) plan() *config.Plan {
	if s == nil {
		return nil
	}
	return &config.Plan{
		Rule: s.rule(), Steps: s.Steps, SettleForFetched: s.SettleForFetched,
		Window: s.Window.Duration, Soak: s.Soak.Duration, CheckURL: s.CheckURL,
	}
}

type configStatusInput struct {
	ConfigName
	Wait    Duration `query:"wait" doc:"Wait this long for the status to be done, or for a rejection."`
	Applied bool     `query:"applied" doc:"Be done only when every application has reported applied."`
}

func (s *Server) configStatus(ctx context.Context, caller auth.Caller, in *configStatusInput) (ops.ConfigStatus, error) {
	return s.ops.Configs.Status(ctx, caller, ops.ConfigStatusQuery{Key: in.key(), Wait: in.Wait.Duration, NeedApplied: in.Applied})
}

type reportConfigInput struct {
	ConfigName
	Body struct {
		IP      string            `json:"ip,omitempty" doc:"The address that the SDK declares. That of this call unless given."`
		App     string            `json:"app,omitempty"`
		Labels  map[string]string `json:"labels,omitempty"`
		Outcome config.Outcome    `json:"outcome" enum:"applied,rejected,overridden,cleared"`
		MD5     string            `json:"md5,omitempty" doc:"Of the content that was applied or rejected."`
		Error   string            `json:"error,omitempty"`
	}
}

func (s *Server) reportConfig(ctx context.Context, caller auth.Caller, in *reportConfigInput) (*struct{}, error) {
	body := in.Body
	return nil, s.ops.Configs.Report(ctx, caller, config.Report{
		Key: in.key(), Client: config.Identity{IP: body.IP, App: body.App, Labels: body.Labels},
		Outcome: body.Outcome, MD5: body.MD5, Error: body.Error,
	})
}

type moveRolloutInput struct {
	ConfigName
	Body struct {
		To       config.Phase `json:"to" enum:"promoted,aborted,paused,running"`
		Audience *Audience    `json:"audience,omitempty" doc:"With running: whom a manual rollout serves from now on."`
		Reason   string       `json:"reason,omitempty"`
	}
}

func (s *Server) moveRollout(ctx context.Context, caller auth.Caller, in *moveRolloutInput) (ops.ConfigRollout, error) {
	req := ops.MoveRollout{Key: in.key(), To: in.Body.To, Reason: in.Body.Reason}
	if in.Body.Audience != nil {
		req.Rule = new(in.Body.Audience.rule())
	}
	return s.ops.Configs.MoveRollout(ctx, caller, req)
}
