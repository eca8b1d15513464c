// Package httpcaller finds out who sent an HTTP request. Every HTTP protocol uses
// it, so credentials and addresses mean the same everywhere.
package httpcaller

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clip"
)

// maxSelfDescription bounds the agent and the application name, which are kept.
const maxSelfDescription = 256

// Of returns the caller of r. params are the request's query and form
// parameters, or nil where credentials may come only in headers. Forwarding
// headers count only on a connection from one of the trusted proxies.
func Of(r *http.Request, params map[string]string, trusted []netip.Prefix) auth.Caller {
	remote := remoteOf(r, trusted)
	agent := cmp.Or(r.Header.Get("User-Agent"), r.Header.Get("Client-Version"))
	app := cmp.Or(params["app"], r.Header.Get("Client-Appname"))
	return auth.Caller{
		Client:      auth.Client{Remote: remote, IP: remote.Addr().String(), Agent: keep(agent), App: keep(app)},
		Credentials: credentialsOf(r, params),
	}
}

// keep returns a bounded copy, which does not pin the request that s is part of.
func keep(s string) string { return strings.Clone(clip.Start(s, maxSelfDescription)) }

func credentialsOf(r *http.Request, params map[string]string) auth.Credentials {
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		return auth.Credentials{Token: strings.TrimSpace(token)}
	}
	token := cmp.Or(params["accessToken"], r.Header.Get("Accesstoken"))
	if username, password, ok := r.BasicAuth(); ok && token == "" {
		return auth.Credentials{Username: username, Password: password}
	}
	return auth.Credentials{
		Token:    token,
		Username: cmp.Or(params["username"], r.Header.Get("Username")),
		Password: cmp.Or(params["password"], r.Header.Get("Password")),
	}
}

// remoteOf walks X-Forwarded-For from the right, for as long as the hop that
// wrote an entry is trusted. What lies further left is the client's own claim.
func remoteOf(r *http.Request, trusted []netip.Prefix) netip.AddrPort {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr) // The zero address is never trusted.
	remote = netip.AddrPortFrom(remote.Addr().Unmap(), remote.Port())
	isTrusted := func() bool {
		return slices.ContainsFunc(trusted, func(p netip.Prefix) bool { return p.Contains(remote.Addr()) })
	}
	if !isTrusted() {
		return remote
	}
	forwarded := cmp.Or(strings.Join(r.Header.Values("X-Forwarded-For"), ","), r.Header.Get("X-Real-Ip"))
	for _, hop := range slices.Backward(strings.Split(forwarded, ",")) {
		addr, ok := parseHop(strings.TrimSpace(hop))
		if !ok || !isTrusted() {
			break
		}
		remote = netip.AddrPortFrom(addr.Unmap(), 0)
	}
	return remote
}

// parseHop reads an address that some proxies write with its port.
func parseHop(hop string) (netip.Addr, bool) {
	if withPort, err := netip.ParseAddrPort(hop); err == nil {
		return withPort.Addr(), true
	}
	addr, err := netip.ParseAddr(hop)
	return addr, err == nil
}
