package node

import (
	"net"
	"net/http"
	"net/netip"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/httpcaller"
)

// autoAuth is the mode that depends on where the node listens.
const autoAuth = "auto"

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
	if n.settings.Auth != autoAuth || n.domain.Users.Mode() != auth.Off {
		return next
	}
	host, _, _ := net.SplitHostPort(n.settings.Listen)
	return httpcaller.LocalOnly(next, host)
}

// guard serves next to the callers whom access lets in. A stranger is also given the advice.
func (n *Node) guard(access ops.Access, advice string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := n.ops.Admit(r.Context(), httpcaller.Of(r, nil, n.settings.TrustedProxies), ops.Spec{Access: access})
		switch kind := fault.KindOf(err); kind {
		case "":
			next.ServeHTTP(w, r)
		case fault.Unauthenticated:
			http.Error(w, err.Error()+advice, http.StatusUnauthorized)
		default:
			http.Error(w, err.Error(), httpcaller.StatusOf(kind))
		}
	})
}
