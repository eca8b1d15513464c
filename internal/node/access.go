package node

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/httpcaller"
	"github.com/rollcall-registry/rollcall/internal/server/limit"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// autoAuth is the mode that depends on where the node listens.
const autoAuth = "auto"

// mostAccessEvents is room for the import of as many users as there can be, with their roles.
const mostAccessEvents = 100_000

// AccessSettings say who may call.
type AccessSettings struct {
	Auth          string        `default:"auto" enum:"auto,on,observe,off" help:"auto: open while every listener is on loopback, else on. on: every call needs a login. observe: report what on would refuse. off: open to everyone."`
	TokenTTL      time.Duration `default:"5h" help:"Time for which a token works."`
	PublicMetrics bool          `help:"Serve /metrics without a login."`
	AdminPassword string        `kong:"-"`
}

// wireAccess comes after every listener is bound, and before all that takes the gate.
func (n *Node) wireAccess() error {
	if n.settings.TokenTTL < time.Second {
		return errors.New("--token-ttl must be 1s or more")
	}
	users, err := auth.New(auth.Options{
		Mode: n.authMode(), TokenTTL: n.settings.TokenTTL, AdminPassword: n.settings.AdminPassword, DataDir: n.settings.DataDir,
		Log: n.cluster.Log(), Net: n.cluster.Net(), Timeline: n.events, Logger: n.log, Metrics: n.metrics,
	})
	if err != nil {
		return err
	}
	n.users, n.gate = users, limit.Rate(users, n.settings.MaxRequestRate, n.refusals)
	n.domain.Gate, n.domain.Events = n.gate, n.events
	n.domain.Users = users
	n.readyWhen = append(n.readyWhen, users.Ready)
	n.onStart(func() error {
		if n.authMode() != users.Mode() {
			return errors.New("a listener was bound after --auth auto had been decided")
		}
		n.announceAccess()
		return nil
	})
	n.background(users.Run)
	n.background(n.removePlaceholders)
	return nil
}

func (n *Node) removePlaceholders(ctx context.Context) {
	if n.AwaitReady(ctx) != nil {
		return
	}
	n.users.RemovePlaceholders(ctx, func() timeline.Page {
		all := func(timeline.Event) bool { return true }
		return n.merged.Read(ctx, timeline.Filter{Kinds: []timeline.Kind{timeline.AccessChanged}}, mostAccessEvents, all)
	})
}

func (n *Node) authMode() auth.Mode {
	switch {
	case n.settings.Auth != autoAuth:
		return auth.Mode(n.settings.Auth)
	case n.exposed():
		return auth.On
	default:
		return auth.Off
	}
}

// exposed reports whether another machine can reach any listener.
func (n *Node) exposed() bool {
	return slices.ContainsFunc(append([]string{n.cluster.PeerAddress()}, n.bound...), func(address string) bool {
		bound, err := netip.ParseAddrPort(address)
		return address != "" && (err != nil || !bound.Addr().Unmap().IsLoopback())
	})
}

func (n *Node) announceAccess() {
	switch mode := n.authMode(); {
	case mode == auth.On:
		n.log.Info("every call needs a login", "auth", mode, "tls", n.certs != nil)
	case mode == auth.Observe:
		n.log.Warn("applications need no login yet: see `rollcall auth report`", "auth", mode)
	case n.settings.Auth == autoAuth:
		n.log.Info("no login is needed while every listener is on loopback", "auth", autoAuth)
	default:
		n.log.Warn("whoever reaches this node may do anything", "auth", mode)
	}
}

// guardOpenMode keeps a node that is open only because it is on loopback to its own machine.
func (n *Node) guardOpenMode(next http.Handler) http.Handler {
	if n.settings.Auth != autoAuth || n.users.Mode() != auth.Off {
		return next
	}
	host, _, _ := net.SplitHostPort(n.settings.Listen)
	return httpcaller.LocalOnly(next, host)
}

// guardMetrics shows metrics to any user. They name no service or config.
func (n *Node) guardMetrics(next http.Handler) http.Handler {
	if n.settings.PublicMetrics {
		return next
	}
	return n.guard(ops.Filtered, " (or start the node with --public-metrics)", next)
}

// guard serves next to the callers whom access lets in. A stranger is also given the advice.
func (n *Node) guard(access ops.Access, advice string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := n.ops.Admit(r.Context(), httpcaller.Of(r, nil, n.settings.TrustedProxies), ops.Spec{Access: access})
		switch fault.KindOf(err) {
		case "":
			next.ServeHTTP(w, r)
		case fault.Unauthenticated:
			http.Error(w, err.Error()+advice, http.StatusUnauthorized)
		case fault.Forbidden:
			http.Error(w, err.Error(), http.StatusForbidden)
		case fault.Throttled:
			http.Error(w, err.Error(), http.StatusTooManyRequests)
		default:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
}
