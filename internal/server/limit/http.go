package limit

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

// smallBody is what a request may bring without drawing on the shared budget,
// so that beats and logins get through whatever the uploads do.
const smallBody = 64 << 10

type surplusKey struct{}

// Connections makes server answer 503 on each connection past the limit, and
// close it. Past twice the limit it closes them unanswered.
func Connections(server *http.Server, limit int, refusals Refusals) {
	var open atomic.Int64
	refused := refusals.WithLabelValues("http-connections")
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		n := open.Add(1)
		if n <= int64(limit) {
			return ctx
		}
		refused.Inc()
		if n > 2*int64(limit) {
			_ = conn.Close() // Nothing was said on it.
		}
		return context.WithValue(ctx, surplusKey{}, true)
	}
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed || state == http.StateHijacked {
			open.Add(-1)
		}
	}
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Context().Value(surplusKey{}) == nil {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Connection", "close")
		http.Error(w, fmt.Sprintf("this node is at its limit of %d HTTP connections (--max-connections)", limit), http.StatusServiceUnavailable)
	})
}

// Bodies bounds the bytes that the large requests under way have brought in
// all. A body is read before its sender is known, since it may hold the password.
func Bodies(next http.Handler, budget int64, refusals Refusals) http.Handler {
	var held atomic.Int64
	refused := refusals.WithLabelValues("upload-memory")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength >= 0 && r.ContentLength <= smallBody {
			next.ServeHTTP(w, r)
			return
		}
		body := &meteredBody{ReadCloser: r.Body, held: &held, budget: budget}
		defer func() {
			held.Add(-body.read)
			if body.over != nil {
				refused.Inc()
			}
		}()
		metered := *r
		metered.Body = body
		next.ServeHTTP(w, &metered)
	})
}

// A meteredBody counts bytes as they arrive: a length that is only declared
// takes nothing from others.
type meteredBody struct {
	io.ReadCloser
	held         *atomic.Int64
	budget, read int64
	over         error
}

func (b *meteredBody) Read(p []byte) (int, error) {
	if b.over != nil {
		return 0, b.over
	}
	n, err := b.ReadCloser.Read(p)
	b.read += int64(n)
	held := b.held.Add(int64(n))
	if held > b.budget && b.read > smallBody {
		b.over = fault.New(fault.Throttled, "limit.upload-memory", b.budget>>20)
		return 0, b.over
	}
	return n, err
}
