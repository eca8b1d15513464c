package node

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/rollcall-registry/rollcall/internal/api"
)

const (
	headerTimeout = 10 * time.Second
	// bodyTimeout lets the largest config arrive over a slow link. It does not
	// bound the answer: net/http lifts the deadline once the body is read.
	bodyTimeout = time.Minute
	// answerTimeout is above the longest long poll. Streams and waits that may
	// take longer move the deadline themselves.
	answerTimeout = 5 * time.Minute
	idleTimeout   = 2 * time.Minute
	// finishTime is what a stopping node gives requests to finish by
	// themselves, and then once more to answer that they were cut short.
	finishTime = time.Second
)

func (n *Node) wireHTTP() error {
	n.mux.Handle(api.Prefix+"/", api.New(&n.ops, n.settings.TrustedProxies))
	requests, cutShort := context.WithCancel(context.Background())
	server := &http.Server{
		Handler:           n.mux,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: bodyTimeout, WriteTimeout: answerTimeout, IdleTimeout: idleTimeout,
		BaseContext: func(net.Listener) context.Context { return requests },
		ErrorLog:    slog.NewLogLogger(n.log.Handler(), slog.LevelWarn),
	}
	n.serve(func(ctx context.Context) error {
		defer cutShort()
		served := make(chan error, 1)
		go func() { served <- server.Serve(n.httpListener) }()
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
