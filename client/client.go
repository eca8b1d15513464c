// Package client connects a Go application to Rollcall, or to Nacos 2 or later.
//
// A [Client] keeps one connection, moves to the next server when it fails, and
// repeats there whatever the application registered, subscribed to or watched.
// [Client.Subscribe] gives a list of instances that outlives the registry.
// [NewValue] and [NewSet] give configuration that is parsed and validated before
// it is used, and tell the server whether it was.
//
// Instances of an application do not all switch to a new config at the same
// instant, so every change must be safe while the old and the new value run.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const defaultGroup = "DEFAULT_GROUP"

// Options say where a Client connects and who it is. Only Servers is required.
type Options struct {
	// Servers are the HTTP addresses of the nodes, as HOST:PORT. The gRPC port is
	// 1000 higher.
	Servers []string
	// ContextPath is the prefix of the Nacos HTTP API, "/nacos" by default.
	ContextPath string
	// Namespace is the default one if empty.
	Namespace string

	Username, Password string
	// TLS, if set, is used for gRPC and HTTP alike.
	TLS *tls.Config

	// IP, App and Labels name this process in `rollcall config status`, and decide
	// whether a staged rollout includes it. IP defaults to the local address of
	// the first connection.
	IP, App string
	Labels  map[string]string

	// Dir holds snapshots and failover files. The default is a directory named
	// after the first server, under rollcall in os.UserCacheDir.
	Dir string
	// Timeout bounds each call to a server. The default is 3 s.
	Timeout time.Duration
	// Recheck is how often everything that is watched is compared with the server
	// again, in case a push was lost. The default is one minute.
	Recheck time.Duration
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// The conditions that callers tell apart, with errors.Is.
var (
	// ErrUnavailable means that no server could answer.
	ErrUnavailable = errors.New("no server is available")
	// ErrRefused means that the server refused the credentials or the right.
	ErrRefused = errors.New("the server refused access")
	// ErrNotFound means that the server says that the config does not exist.
	ErrNotFound = errors.New("the config does not exist")
	// ErrClosed means that the Client was closed.
	ErrClosed = errors.New("the client is closed")
)

// Client is safe for concurrent use.
type Client struct {
	opts    Options
	servers []server
	http    *http.Client
	files   files
	link    link
	login   login
	slots   slots

	life    context.Context //nolint:containedctx // It is the lifetime of the goroutines.
	end     context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	followers map[topic]map[*follower]struct{}
}

// New returns a client and starts to connect. It does not wait, so that an
// application can start from its snapshots while no server is up.
func New(opts Options) (*Client, error) {
	servers, err := parseServers(opts.Servers)
	if err != nil {
		return nil, err
	}
	if opts.Timeout < 0 || opts.Recheck < 0 {
		return nil, errors.New("Options.Timeout and Options.Recheck must not be negative")
	}
	opts.Labels = maps.Clone(opts.Labels)
	opts.ContextPath = cmp.Or(opts.ContextPath, "/nacos")
	opts.Timeout = cmp.Or(opts.Timeout, 3*time.Second)
	opts.Recheck = cmp.Or(opts.Recheck, time.Minute)
	opts.Logger = cmp.Or(opts.Logger, slog.Default())
	c := &Client{
		opts: opts, servers: servers, files: newFiles(opts), followers: map[topic]map[*follower]struct{}{},
		link:  link{ip: opts.IP},
		login: login{busy: semaphore.NewWeighted(1)},
		slots: slots{busy: semaphore.NewWeighted(1), byService: map[Service]*slot{}},
		http: &http.Client{
			Transport:     &http.Transport{TLSClientConfig: opts.TLS.Clone(), IdleConnTimeout: 30 * time.Second},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	c.life, c.end = context.WithCancel(context.Background())
	c.running.Go(c.stayConnected)
	c.slots.redo = &follower{sync: c.redoRegistrations}
	c.attach(c.slots.redo)
	c.follow(c.life, c.slots.redo)
	return c, nil
}

// Close ends the connection at once and waits for running callbacks, so it must
// not be called from one. A provider should call Shutdown instead.
func (c *Client) Close() {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.running.Wait()
	c.http.CloseIdleConnections()
}

// namespace is spelt as services need it; configs take Options.Namespace as it is.
func (c *Client) namespace() string { return cmp.Or(c.opts.Namespace, "public") }

func unavailable(err error) error { return fmt.Errorf("%w: %w", ErrUnavailable, err) }
