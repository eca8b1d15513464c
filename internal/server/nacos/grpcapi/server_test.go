package grpcapi_test

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/test/bufconn"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable/durabletest"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer/peertest"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/grpcapi"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// A rig is a server with the real operations behind it, on an in-memory network,
// so that the long waits of the protocol pass in simulated time.
type rig struct {
	*grpcapi.Server
	t        *testing.T
	listener *bufconn.Listener
	naming   *naming.Service
	starting atomic.Bool
	gate     gate
}

// gate is open, unless it was told to panic, to refuse or to keep callers waiting.
type gate struct{ broken, shut, slow atomic.Bool }

func (g *gate) Identify(ctx context.Context, caller auth.Caller) (auth.Principal, error) {
	if g.broken.Load() {
		panic("a fault in an operation")
	}
	if g.slow.Load() {
		<-ctx.Done()
	}
	if g.shut.Load() {
		return nil, auth.ErrNoCredentials
	}
	return auth.Open{}.Identify(ctx, caller)
}

func simulate(t *testing.T, maxConnections int, story func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, listener: bufconn.Listen(1 << 20)}
		log, peers, running := durabletest.NewLog(), peertest.Alone(), clock.NewRunning()
		events, logger := timeline.RecorderFunc(func(timeline.Event) {}), slog.New(slog.DiscardHandler)
		var err error
		r.naming, err = naming.New(1, naming.Options{
			Log: log, Net: peers, Clock: running, Events: events, Logger: logger,
			Probe: func(context.Context, catalog.Addr) eviction.Answer { return eviction.Accepted },
		})
		require.NoError(t, err)
		configs := config.NewStore(log, config.Limits{ContentBytes: 1000}, nil)
		listeners := listen.NewHub(configs, peers, nil)
		require.NoError(t, log.Load())
		operations := ops.New(&ops.Domain{Gate: &r.gate, Events: events, Naming: r.naming, Configs: configs, Listeners: listeners})
		r.Server = grpcapi.New(grpcapi.Options{
			Ops:  operations,
			Gate: &r.gate, Clock: running, Ready: func() bool { return !r.starting.Load() }, MaxConnections: maxConnections, Logger: logger,
		})
		var parts sync.WaitGroup
		t.Cleanup(parts.Wait)
		parts.Go(func() { running.Run(t.Context()) })
		parts.Go(func() { r.naming.Run(t.Context()) })
		parts.Go(func() { listeners.Run(t.Context()) })
		parts.Go(func() { require.NoError(t, r.Serve(t.Context(), r.listener)) })
		time.Sleep(time.Second)
		story(t, r)
	})
}

func (r *rig) open(opts nacostest.Options) *nacostest.Conn {
	opts.Dial = func(ctx context.Context, _ string) (net.Conn, error) { return r.listener.DialContext(ctx) }
	c, err := nacostest.Open("server", opts)
	require.NoError(r.t, err)
	r.t.Cleanup(c.Close)
	return c
}

func (r *rig) dial(opts nacostest.Options) *nacostest.Conn {
	c := r.open(opts)
	require.NoError(r.t, c.Setup(r.t.Context()))
	return c
}

// provider connects a client that has registered a service of its own.
func (r *rig) provider(service string, opts nacostest.Options) *nacostest.Conn {
	c := r.dial(opts)
	require.NoError(r.t, c.Register(r.t.Context(), service, wire.NewInstance("127.0.0.1", len(service))))
	return c
}

// holds returns why each service's instance is held, or "" for a live one.
func (r *rig) holds() map[string]eviction.Cause {
	synctest.Wait()
	causes := map[string]eviction.Cause{}
	for _, claim := range r.naming.Instances.Claims(func(*ephemeral.Claim, bool) bool { return true }) {
		causes[claim.Service.Name] = claim.Hold
	}
	return causes
}

func TestQuietClientsAreAskedAndMuteOnesDropped(t *testing.T) {
	simulate(t, 0, func(t *testing.T, r *rig) {
		var askedLively, askedQuiet atomic.Int32
		r.provider("lively", nacostest.Options{OnPush: func(*wire.Payload) bool { askedLively.Add(1); return true }})
		r.provider("quiet", nacostest.Options{NoHealthChecks: true, OnPush: func(p *wire.Payload) bool {
			askedQuiet.Add(1)
			return p.Type == wire.TypeClientDetection
		}})
		mute := r.provider("mute", nacostest.Options{NoHealthChecks: true, OnPush: func(*wire.Payload) bool { return false }})

		time.Sleep(24 * time.Second)
		require.Equal(t, 3, r.Count())
		time.Sleep(3 * time.Second)
		require.ErrorContains(t, mute.Err(), "stopped answering")
		require.Equal(t, map[string]eviction.Cause{"lively": "", "quiet": ""}, r.holds())

		time.Sleep(5 * time.Minute)
		require.Equal(t, 2, r.Count())
		require.Zero(t, askedLively.Load())
		require.Greater(t, askedQuiet.Load(), int32(10))
	})
}

func TestCallThatOvertakesItsSetupWaitsForIt(t *testing.T) {
	simulate(t, 0, func(t *testing.T, r *rig) {
		c, answered := r.open(nacostest.Options{}), make(chan error)
		go func() { answered <- c.Register(t.Context(), "cart", wire.NewInstance("127.0.0.1", 1)) }()
		time.Sleep(time.Second)
		require.NoError(t, c.Setup(t.Context()))
		require.NoError(t, <-answered)
	})
}

func TestCallWithoutSetupGets301WithinTheSDKsTimeout(t *testing.T) {
	simulate(t, 0, func(t *testing.T, r *rig) {
		begin := time.Now()
		require.Equal(t, wire.CodeUnregistered, wire.ErrorCode(r.open(nacostest.Options{}).HealthCheck(t.Context())))
		require.Less(t, time.Since(begin), 3*time.Second)
	})
}

func TestSessionsEndWithTheirCause(t *testing.T) {
	simulate(t, 0, func(t *testing.T, r *rig) {
		r.provider("closes", nacostest.Options{}).Close()
		require.Equal(t, map[string]eviction.Cause{"closes": eviction.Closed}, r.holds())

		moved := r.provider("is-shed", nacostest.Options{})
		require.Equal(t, 1, r.Shed(5))
		require.Equal(t, eviction.Shed, r.holds()["is-shed"])
		require.ErrorContains(t, moved.Err(), "connect to another")
		require.Equal(t, wire.CodeUnregistered, wire.ErrorCode(moved.HealthCheck(t.Context())))
	})
}

func TestDrainIsGradualAndFinal(t *testing.T) {
	simulate(t, 0, func(t *testing.T, r *rig) {
		for range 20 {
			r.dial(nacostest.Options{})
		}
		go r.Drain(t.Context(), 10*time.Second)
		time.Sleep(5 * time.Second)
		require.InDelta(t, 10, r.Count(), 1)
		require.Error(t, r.open(nacostest.Options{}).Setup(t.Context()))
		time.Sleep(6 * time.Second)
		require.Zero(t, r.Count())
	})
}

func TestNoConnectionBeforeReadyOrPastTheLimit(t *testing.T) {
	simulate(t, 2, func(t *testing.T, r *rig) {
		r.starting.Store(true)
		require.Error(t, r.open(nacostest.Options{}).Setup(t.Context()))
		r.starting.Store(false)

		first := r.dial(nacostest.Options{})
		r.dial(nacostest.Options{})
		require.ErrorContains(t, r.open(nacostest.Options{}).Setup(t.Context()), "limit of 2 connections")
		first.Close()
		time.Sleep(time.Minute)
		r.dial(nacostest.Options{})
	})
}

func TestUnackedPushIsRepeatedWithTheLatestList(t *testing.T) {
	simulate(t, 0, func(t *testing.T, r *rig) {
		var deaf atomic.Bool
		lists := make(chan wire.ServiceInfo, 100)
		c := r.dial(nacostest.Options{
			SloppyAcks: true,
			OnPush:     func(*wire.Payload) bool { return !deaf.Load() },
			OnService:  func(list wire.ServiceInfo) { lists <- list },
		})
		deaf.Store(true)
		_, err := c.Subscribe(t.Context(), "cart")
		require.NoError(t, err)
		for port := range 3 {
			require.NoError(t, c.Register(t.Context(), "cart", wire.NewInstance("127.0.0.1", port)))
		}
		time.Sleep(time.Minute)
		deaf.Store(false)
		time.Sleep(time.Minute)
		require.Len(t, lists, 1, "an acked list is not sent again")
		require.Equal(t, 2, (<-lists).Hosts[0].Port)
	})
}

func TestUnackedConfigPushesDoNotEndTheConnection(t *testing.T) {
	simulate(t, 0, func(t *testing.T, r *rig) {
		var pushes atomic.Int32
		c := r.dial(nacostest.Options{OnPush: func(*wire.Payload) bool { pushes.Add(1); return false }})
		_, err := c.Listen(t.Context(), "a", "")
		require.NoError(t, err)
		require.NoError(t, c.Publish(t.Context(), "a", "1"))
		time.Sleep(10 * time.Minute)
		require.Greater(t, pushes.Load(), int32(1))
		require.NoError(t, c.Err(), "the Go SDK does this after a listener is cancelled")
	})
}

func TestPanicInAnOperationFailsOnlyItsCall(t *testing.T) {
	simulate(t, 0, func(t *testing.T, r *rig) {
		c := r.dial(nacostest.Options{})
		r.gate.broken.Store(true)
		require.Equal(t, wire.CodeFailed, wire.ErrorCode(c.Publish(t.Context(), "a", "1")))
		r.gate.broken.Store(false)
		require.NoError(t, c.Publish(t.Context(), "a", "1"))
	})
}

func TestCheckingANewTokenHoldsUpNoOtherCall(t *testing.T) {
	simulate(t, 0, func(t *testing.T, r *rig) {
		c := r.dial(nacostest.Options{Headers: map[string]string{"accessToken": "new"}})
		r.gate.slow.Store(true)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		go func() { _, _ = c.Query(ctx, "cart") }()
		synctest.Wait()
		require.NoError(t, c.HealthCheck(ctx))
	})
}

func TestAStrangersLargeBodyIsRefusedUnread(t *testing.T) {
	simulate(t, 0, func(t *testing.T, r *rig) {
		c := r.dial(nacostest.Options{})
		r.gate.shut.Store(true)
		answer, err := c.Raw(t.Context(), wire.TypeBatchInstance, []byte(`{"instances":[`+strings.Repeat("{},", 100_000)))
		require.NoError(t, err)
		require.Contains(t, string(answer.Body), `"errorCode":403`, "decoding would have found it cut short")
	})
}

func TestOnlyStrangersLoseTheirConnectionForWantOfUploadMemory(t *testing.T) {
	simulate(t, 0, func(t *testing.T, r *rig) {
		known, stranger := r.provider("cart", nacostest.Options{}), r.dial(nacostest.Options{})
		r.gate.slow.Store(true)
		body := make([]byte, 500_000)
		for _, c := range []*nacostest.Conn{known, stranger} {
			for range 8 {
				go func() { _, _ = c.Raw(t.Context(), wire.TypeConfigPublish, body) }()
				synctest.Wait()
			}
		}
		require.NoError(t, known.HealthCheck(t.Context()))
		require.NoError(t, known.Err())
		require.Error(t, stranger.Err())
	})
}
