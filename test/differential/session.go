package differential

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// providerPorts accept connections on $ip, so persistent instances stay healthy.
var providerPorts = []string{"21001", "21002", "21003"}

// A session is one run of one case. Its names and its address are its own, so
// cases can run side by side, and again on the same server.
type session struct {
	server      Server
	variables   map[string]string
	client      *http.Client
	providers   []net.Listener
	connections map[string]*connection
	udp         *udpClient
	background  func() (answer, error) // Waits for the request that was left running.
}

func openSession(ctx context.Context, server Server) (*session, error) {
	s := &session{
		server:      server,
		variables:   map[string]string{"id": "x" + strings.ToLower(rand.Text()[:9]), "ip": harness.IP(), "password": server.Password},
		client:      &http.Client{Timeout: time.Minute, Transport: &http.Transport{}},
		connections: map[string]*connection{},
	}
	var err error
	if s.udp, err = listenUDP(ctx); err != nil {
		return nil, err
	}
	s.variables["udp"] = s.udp.port()
	for _, port := range providerPorts {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(s.variables["ip"], port))
		if err != nil {
			s.close()
			return nil, err
		}
		s.providers = append(s.providers, listener)
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				_ = conn.Close()
			}
		}()
	}
	return s, nil
}

func (s *session) close() {
	s.closeProviders()
	for _, c := range s.connections {
		c.close()
	}
	s.udp.close()
	s.client.CloseIdleConnections()
}

func (s *session) closeProviders() {
	for _, listener := range s.providers {
		_ = listener.Close()
	}
}

// expand fills in variables, and repeats TEXT for ${TEXT*COUNT}.
func (s *session) expand(line string) request {
	return parseRequest(os.Expand(line, func(name string) string {
		if text, count, ok := strings.Cut(name, "*"); ok {
			n, _ := strconv.Atoi(count)
			return strings.Repeat(text, n)
		}
		return s.variables[name]
	}))
}

// do sends a request and returns the masked answer.
func (s *session) do(ctx context.Context, r request) (answer, error) {
	a, err := s.send(ctx, r)
	if err != nil {
		return answer{}, err
	}
	for _, keep := range r.all("keep") {
		name, path, _ := strings.Cut(keep, "=")
		s.variables[name] = strings.Trim(a.fields()[path], `"`)
	}
	return mask{
		names:   strings.NewReplacer(s.variables["id"], "$id", s.variables["ip"], "$ip"),
		ordered: r.has("ordered"), mine: r.has("mine"), shape: r.has("shape"),
	}.answer(a), nil
}

// done is the answer to a step that asks nothing of the server.
var done = answer{status: "done", kind: "-"}

func (s *session) send(ctx context.Context, r request) (answer, error) {
	switch r.verb {
	case "grpc", "pushes":
		name, rest, _ := strings.Cut(r.argument, " ")
		c, err := s.connection(ctx, name)
		if err != nil {
			return answer{}, err
		}
		if r.verb == "pushes" {
			return c.pushes(), nil
		}
		requestType, body, _ := strings.Cut(rest, " ")
		return c.call(ctx, requestType, body, r.all("header"))
	case "datagram":
		return s.udp.last(), nil
	case "die":
		s.closeProviders()
		if c := s.connections[r.argument]; c != nil {
			c.close()
		}
		return done, nil
	case "await":
		if s.background == nil {
			return answer{}, errors.New("no request runs in the background")
		}
		return s.background()
	}
	if r.has("background") {
		return done, s.callLater(ctx, r)
	}
	return s.callHTTP(ctx, r)
}

func (s *session) connection(ctx context.Context, name string) (*connection, error) {
	if s.connections[name] == nil {
		c, err := dial(ctx, s.server.Addr, s.variables["ip"], name != "stranger")
		if err != nil {
			return nil, fmt.Errorf("connect: %w", err)
		}
		s.connections[name] = c
	}
	return s.connections[name], nil
}
