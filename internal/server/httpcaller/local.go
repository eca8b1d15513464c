package httpcaller

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

const localAdvice = "This Rollcall asks for no login, so it serves only programs on its own machine that call it directly. " +
	"Start it with --auth on to serve others with logins, or with --auth off to serve everyone without."

// LocalOnly guards a server that is open because it listens on loopback. Others
// can still reach such a server, through a proxy or through a web page in a
// local browser, and those requests give themselves away by their headers.
// ownHost is the name, if any, that the operator gave the listener.
func LocalOnly(next http.Handler, ownHost string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sign := foreignSign(r, ownHost); sign != "" {
			http.Error(w, fmt.Sprintf("Refused for its %s header. %s", sign, localAdvice), http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// foreignSign names the header that shows r to come from elsewhere, if one does.
func foreignSign(r *http.Request, ownHost string) string {
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip", "Via"} {
		if _, sent := r.Header[name]; sent {
			return name
		}
	}
	target := url.URL{Host: cmp.Or(r.Host, "localhost")} // HTTP/1.0 needs no Host; browsers always send it.
	if !isLocal(target.Hostname(), ownHost) {
		return "Host"
	}
	if header := r.Header.Get("Origin"); header != "" {
		if origin, err := url.Parse(header); err != nil || !isLocal(origin.Hostname(), ownHost) || origin.Port() != target.Port() {
			return "Origin"
		}
	}
	// A page that loads an image or a script sends no Origin. Following a link is harmless.
	if r.Header.Get("Sec-Fetch-Site") == "cross-site" && (r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") != "document") {
		return "Sec-Fetch-Site"
	}
	return ""
}

func isLocal(host, ownHost string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().IsLoopback()
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || host != "" && strings.EqualFold(host, ownHost)
}
