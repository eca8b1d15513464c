package link

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/dial"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

const (
	// dialTimeout covers the name lookup, the connection and the handshake.
	dialTimeout = 3 * time.Second
	// redialPause is how long calls fail at once after a dial has failed.
	redialPause = 50 * time.Millisecond
)

// Dialer opens a TCP connection, as net.Dialer.DialContext does.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// Client calls one node over one connection, which it opens again as needed.
// Names are resolved anew each time.
type Client struct {
	transport *http.Transport
	tls       *tls.Config
	dial      Dialer
	addresses func() []string

	ctx    context.Context // Ends when the client closes.
	cancel context.CancelFunc

	mu       sync.Mutex
	conn     *http.ClientConn
	dialling chan struct{} // Closed when the dial under way ends; nil without one.
	failure  error
	failedAt time.Time
	failures int
}

// NewClient returns a client for the node with the given ID, or for whichever
// node answers if that is empty. It tries the addresses in turn.
func NewClient(trust *Trust, id peer.ID, addresses func() []string, dial Dialer) *Client {
	c := &Client{tls: trust.tlsConfig(id), dial: dial, addresses: addresses}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.transport = &http.Transport{
		DialTLSContext:     c.dialTLS,
		Protocols:          onlyHTTP2(),
		HTTP2:              http2Config(),
		DisableCompression: true,
	}
	return c
}

// Call returns the node's answer or its *fault.Error. A failure of the link is
// peer.ErrUnreachable, and peer.ErrNotSent too if the call never left.
func (c *Client) Call(ctx context.Context, request Request) ([]byte, error) {
	if len(request.Body) > MaxMessage {
		return nil, errTooLarge
	}
	conn, err := c.connection(ctx)
	if err != nil {
		return nil, notSentError{unreachable(err)}
	}
	status, reply, err := roundTrip(ctx, conn, request)
	switch {
	case err != nil:
		return nil, unreachable(err)
	case status == http.StatusOK:
		return reply, nil
	case status == statusFault:
		refusal := new(fault.Error)
		if err := json.Unmarshal(reply, refusal); err != nil {
			return nil, unreachable(err)
		}
		return nil, refusal
	default:
		return nil, peer.ErrUnreachable.With("peer.other-protocol")
	}
}

func roundTrip(ctx context.Context, conn *http.ClientConn, request Request) (status int, reply []byte, err error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+anyNode+pathPrefix+request.Method, bytes.NewReader(request.Body))
	if err != nil {
		return 0, nil, err
	}
	r.Header.Set(clusterHeader, request.Cluster)
	response, err := conn.RoundTrip(r)
	if err != nil {
		return 0, nil, err
	}
	reply, err = readMessage(response.Body, response.ContentLength)
	return response.StatusCode, reply, errors.Join(err, response.Body.Close())
}

// connection lets all callers share one dial, which none of them can cancel.
func (c *Client) connection(ctx context.Context) (*http.ClientConn, error) {
	for waited := false; ; waited = true {
		conn, dialling, err := c.current(waited)
		if dialling == nil {
			return conn, err
		}
		select {
		case <-dialling:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *Client) current(waited bool) (conn *http.ClientConn, dialling <-chan struct{}, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.ctx.Err() != nil:
		return nil, nil, net.ErrClosed
	case c.conn != nil && (waited || c.conn.Err() == nil && c.conn.Available() > 0):
		return c.conn, nil, nil
	case c.failure != nil && (waited || time.Since(c.failedAt) < redialPause):
		return nil, nil, c.failure
	case c.dialling == nil:
		c.closeConn()
		c.dialling = make(chan struct{})
		go c.redial(c.failures)
	}
	return nil, c.dialling, nil
}

func (c *Client) redial(attempt int) {
	ctx, cancel := context.WithTimeout(c.ctx, dialTimeout)
	defer cancel()
	var conn *http.ClientConn
	var err error = peer.ErrUnreachable.With("peer.no-address")
	if addresses := c.addresses(); len(addresses) > 0 {
		conn, err = c.transport.NewClientConn(ctx, "https", addresses[attempt%len(addresses)])
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conn, c.failure, c.failedAt = conn, err, time.Now()
	if err != nil {
		c.failures++
	}
	if c.ctx.Err() != nil {
		c.closeConn()
	}
	close(c.dialling)
	c.dialling = nil
}

func (c *Client) dialTLS(ctx context.Context, network, address string) (net.Conn, error) {
	raw, err := c.dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(raw, c.tls)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = raw.Close()
		return nil, explainHandshake(address, err)
	}
	return conn, nil
}

func explainHandshake(address string, err error) error {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return peer.ErrUnreachable.With("peer.other-secret", address)
	}
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		return peer.ErrUnreachable.With("peer.other-node", wrong.Certificate.Subject.CommonName, address)
	}
	return fmt.Errorf("TLS handshake with %s: %w", address, err)
}

func (c *Client) closeConn() {
	if c.conn != nil {
		go c.conn.Close() // It may wait for a dead peer, and nothing depends on it.
		c.conn = nil
	}
}

// Close drops the connection and fails the calls under way.
func (c *Client) Close() {
	c.cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closeConn()
}

func unreachable(cause error) *fault.Error {
	_, unresolved := errors.AsType[*net.DNSError](cause)
	said, code := fault.From(cause).Worded(), "peer.broken"
	switch {
	case errors.Is(cause, context.DeadlineExceeded):
		return peer.ErrUnreachable.With("peer.timeout")
	case said.Code != "":
		return peer.ErrUnreachable.Saying(said)
	case unresolved:
		code = "peer.no-such-host"
	case dial.Refused(cause):
		code = "peer.refused"
	case dial.NoRoute(cause):
		code = "peer.no-route"
	}
	// The English keeps the system's own words, which name the port, for the log.
	said.Code = code
	return peer.ErrUnreachable.Saying(said)
}

// notSentError is an ErrUnreachable that is also ErrNotSent.
type notSentError struct{ cause *fault.Error }

func (e notSentError) Error() string   { return e.cause.Message }
func (e notSentError) Unwrap() []error { return []error{e.cause, peer.ErrNotSent} }
