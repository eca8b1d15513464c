package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

const (
	// keepAlive is below the time after which proxies close a quiet connection.
	keepAlive = 20 * time.Second
	// streamWriteTimeout is how long a reader may leave an event unread. It is
	// above keepAlive, so the deadline never passes on a stream that is only quiet.
	streamWriteTimeout = time.Minute
)

// streamEvents answers with server-sent events for as long as produce runs. The
// status is sent by then, so an error can only end the stream.
func streamEvents(ctx context.Context, w http.ResponseWriter, produce ops.Stream) {
	w.Header().Set("Content-Type", "text/event-stream")
	control := http.NewResponseController(w)
	var writing sync.Mutex
	write := func(text string) error {
		writing.Lock()
		defer writing.Unlock()
		if err := control.SetWriteDeadline(time.Now().Add(streamWriteTimeout)); err != nil {
			return err
		}
		if _, err := fmt.Fprint(w, text, "\n\n"); err != nil {
			return err
		}
		return control.Flush()
	}
	ctx, stop := context.WithCancel(ctx)
	var pinging sync.WaitGroup
	// A write that fails ends the request's context, and with it produce.
	pinging.Go(func() { clock.Every(ctx, keepAlive, func() { _ = write(":") }) })
	_ = produce(func(name string, value any) error {
		data, err := json.Marshal(value)
		if err != nil {
			return err
		}
		return write(fmt.Sprintf("event: %s\ndata: %s", name, data))
	})
	stop()
	pinging.Wait()
}
