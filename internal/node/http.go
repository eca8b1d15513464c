package node

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/server/api"
	"github.com/rollcall-registry/rollcall/internal/server/limit"
)

const (
	// maxHeaderBytes is Nacos's: the Java SDK 1.x sends metadata in the query.
	maxHeaderBytes = 512 << 10
	// answerTimeout is above the longest long poll. Streams and waits that may
	// take longer move the deadline themselves.
	answerTimeout = 5 * time.Minute
	// finishTime is what a stopping node gives requests to finish by
	// themselves, and then once more to answer that they were cut short.
	finishTime = time.Second
)

// headAsGet keeps every door from telling the two apart. The server goes by the
// request that it read, and so still leaves out the body.
func headAsGet(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead {
			r = r.Clone(r.Context())
			r.Method = http.MethodGet
		}
		next.ServeHTTP(w, r)
	})
}

func (n *Node) wireHTTP() error {
	// The API's schemas take megabytes, which a node that only SDKs talk to is spared.
	ownAPI := sync.OnceValue(func() *api.Server { return api.New(n.ops, n.ops.ConfigLimits(), n.settings.TrustedProxies) })
	n.mux.Handle(api.Prefix+"/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { ownAPI().ServeHTTP(w, r) }))
	requests, cutShort := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: headAsGet(n.guardOpenMode(limit.Bodies(n.mux, int64(n.settings.MaxUploadMemory), n.refusals))),
		// ReadTimeout does not bound the answer: net/http lifts it once the body is read.
		ReadHeaderTimeout: n.settings.HeaderTimeout, ReadTimeout: n.settings.BodyTimeout, IdleTimeout: n.settings.IdleTimeout,
		WriteTimeout: answerTimeout, MaxHeaderBytes: maxHeaderBytes,
		BaseContext: func(net.Listener) context.Context { return requests },
		ErrorLog:    slog.NewLogLogger(n.log.Handler(), slog.LevelWarn),
	}
	limit.Connections(server, n.settings.MaxConnections, n.refusals)
	listener := n.httpListener
	if secure := n.tlsFor("http/1.1"); secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	n.serve(func(ctx context.Context) error {
		defer cutShort()
		served := make(chan error, 1)
		go func() { served <- server.Serve(listener) }()
		select {
		case err := <-served:
			return errors.Join(err, server.Close())
		case <-ctx.Done():
		}
		defer time.AfterFunc(finishTime, cutShort).Stop()
		patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*finishTime)
		defer cancel()
		return errors.Join(server.Shutdown(patience), server.Close())
	})
	return nil
}
