// Package dns answers DNS questions about the services of the mesh. It is
// authoritative for its zones and does no recursion.
package dns

import (
	"context"
	"net"

	"github.com/miekg/dns"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"

	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/model"
)

// maxDatagram passes any network unfragmented, and limits what a forged question
// can make the server send to a stranger.
const maxDatagram = 1232

// Options are what a Server is built from.
type Options struct {
	Model model.Exposed
	// Ready reports whether the node has its data. Until then no name is denied.
	Ready          func() bool
	MaxConnections int
	Metrics        prometheus.Registerer
}

// Server is a dns.Handler.
type Server struct {
	opts    Options
	answers *prometheus.CounterVec
}

// New returns a server that does nothing until Serve.
func New(opts Options) *Server {
	answers := metric.CounterVec(opts.Metrics, "rollcall_dns_answers_total", "Answers to DNS questions, by response code.", "code")
	return &Server{opts: opts, answers: answers}
}

// Serve answers over UDP and TCP until ctx ends.
func (s *Server) Serve(ctx context.Context, udp net.PacketConn, tcp net.Listener) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, server := range []*dns.Server{{PacketConn: udp, UDPSize: maxDatagram}, {Listener: netutil.LimitListener(tcp, s.opts.MaxConnections)}} {
		server.Handler = s
		server.NotifyStartedFunc = func() {
			group.Go(func() error {
				<-ctx.Done()
				return server.Shutdown()
			})
		}
		group.Go(server.ActivateAndServe)
	}
	return group.Wait()
}

// ServeDNS implements dns.Handler.
func (s *Server) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	reply := new(dns.Msg).SetReply(query)
	edns, size := query.IsEdns0(), dns.MinMsgSize
	switch {
	case len(query.Question) != 1:
		reply.Rcode = dns.RcodeFormatError
	case query.Opcode != dns.OpcodeQuery:
		reply.Rcode = dns.RcodeNotImplemented
	case edns != nil && edns.Version() != 0:
		reply.Rcode = dns.RcodeBadVers
	case !s.opts.Ready():
		reply.Rcode = dns.RcodeServerFailure
	default:
		s.resolve(reply, query.Question[0], w)
	}
	if edns != nil {
		size = min(int(edns.UDPSize()), maxDatagram)
		reply.SetEdns0(maxDatagram, false)
	}
	if w.LocalAddr().Network() == "tcp" {
		size = dns.MaxMsgSize
	}
	answers := len(reply.Answer)
	reply.Truncate(size)
	reply.Truncated = len(reply.Answer) < answers // The additional section is optional.
	s.answers.WithLabelValues(dns.RcodeToString[reply.Rcode]).Inc()
	_ = w.WriteMsg(reply) // The client asks again.
}
