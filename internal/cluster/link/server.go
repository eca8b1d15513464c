package link

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

const (
	// MaxMessage is the size limit of a request and of a reply.
	MaxMessage = 64 << 20

	// pathPrefix holds the version of the protocol between nodes.
	pathPrefix    = "/1/"
	clusterHeader = "Rollcall-Cluster"
	// statusFault marks a reply whose body is a fault.Error.
	statusFault = http.StatusUnprocessableEntity
)

var errTooLarge = fault.New(fault.TooLarge, "peer.too-large", MaxMessage>>20)

// Request is one call.
type Request struct {
	// Cluster is the ID of the caller's cluster, if it has one.
	Cluster string
	Method  string
	Body    []byte
}

// Answerer answers a call from a holder of the secret.
type Answerer func(ctx context.Context, from peer.ID, request Request) ([]byte, error)

// Server is the peer port.
type Server struct {
	http   *http.Server
	answer Answerer
	// running is read-locked by each call, so that Close can wait for them.
	running sync.RWMutex
	closed  bool
}

// NewServer returns a server that passes calls to answer.
func NewServer(trust *Trust, answer Answerer, logger *slog.Logger) *Server {
	s := &Server{answer: answer}
	s.http = &http.Server{
		Handler:           http.HandlerFunc(s.serve),
		TLSConfig:         trust.tlsConfig(""),
		Protocols:         onlyHTTP2(),
		HTTP2:             http2Config(),
		ReadHeaderTimeout: dialTimeout, // It bounds the TLS handshake too.
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
	}
	return s
}

func onlyHTTP2() *http.Protocols {
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	return &protocols
}

// http2Config has a silent connection pinged and then closed. Left to TCP, a
// link would stay unusable long after a partition has healed.
func http2Config() *http.HTTP2Config {
	return &http.HTTP2Config{
		MaxConcurrentStreams: 16384,
		SendPingTimeout:      time.Second,
		PingTimeout:          3 * time.Second,
		WriteByteTimeout:     10 * time.Second,
	}
}

// Serve answers calls on listener until Close.
func (s *Server) Serve(listener net.Listener) error {
	if err := s.http.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Close drops all connections and waits for the calls under way.
func (s *Server) Close() error {
	err := s.http.Close()
	s.running.Lock()
	defer s.running.Unlock()
	s.closed = true
	return err
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.running.RLock()
	defer s.running.RUnlock()
	method, known := strings.CutPrefix(r.URL.Path, pathPrefix)
	if !known || s.closed {
		http.NotFound(w, r)
		return
	}
	status := http.StatusOK
	reply, err := s.call(r, method)
	if err != nil {
		status = statusFault
		reply, _ = json.Marshal(fault.From(err)) // Strings always encode.
	}
	w.Header()["Content-Type"], w.Header()["Date"] = nil, nil
	w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
	w.WriteHeader(status)
	_, _ = w.Write(reply) // The caller notices a broken link by itself.
}

func (s *Server) call(r *http.Request, method string) ([]byte, error) {
	body, err := readMessage(r.Body, r.ContentLength)
	if err != nil {
		return nil, err
	}
	from := peer.ID(r.TLS.PeerCertificates[0].Subject.CommonName)
	reply, err := s.answer(r.Context(), from, Request{Cluster: r.Header.Get(clusterHeader), Method: method, Body: body})
	if len(reply) > MaxMessage {
		return nil, errTooLarge
	}
	return reply, err
}

func readMessage(body io.Reader, length int64) ([]byte, error) {
	if length < 0 || length > MaxMessage {
		return nil, errTooLarge
	}
	message := bytes.NewBuffer(make([]byte, 0, length+bytes.MinRead))
	_, err := message.ReadFrom(body) // HTTP/2 holds the body to its stated length.
	return message.Bytes(), err
}
