package grpcapi

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

var (
	errEnded    = errors.New("the connection has ended")
	errNotBuilt = errors.New("the push could not be built")
)

// An awaited push has no timer of its own. The server's sweeps count it down.
type awaited struct {
	messageType string
	sweeps      int
	done        func(error)
}

// A sink implements push.Sink on a connection's stream.
type sink[M any] struct {
	conn *conn
	// typeOf names the type of a message, and build adds its JSON to an empty payload.
	typeOf func(M) string
	build  func(p *wire.Payload, message M, id uint64)
}

// A draft is the memory in which a push is built.
type draft struct {
	wire.Payload
	start []byte
}

var drafts = sync.Pool{New: func() any { return new(draft) }}

func (d *draft) release() {
	clear(d.Rest)
	d.Body, d.Rest, d.start = d.Body[:0], d.Rest[:0], d.start[:0]
	drafts.Put(d)
}

func pushHead(id uint64, module string) wire.Push {
	return wire.Push{RequestID: strconv.FormatUint(id, 10), Module: module}
}

func always[M any](messageType string) func(M) string { return func(M) string { return messageType } }

func (s sink[M]) Flush() { s.conn.stream.Flush() }

func (s sink[M]) Send(message M, patience time.Duration, done func(error)) {
	c, a := s.conn, awaited{messageType: s.typeOf(message), sweeps: int(patience / sweepPeriod), done: done}
	id, ok := c.await(a)
	if !ok {
		c.finish(a, errEnded)
		return
	}
	defer c.server.survive(a.messageType, func() { c.resolve(id, errNotBuilt) })
	d, _ := drafts.Get().(*draft)
	defer d.release()
	s.build(&d.Payload, message, id)
	d.Type = a.messageType
	d.start = append(d.AppendEnvelope(d.start), d.Body...)
	if err := c.stream.Queue(d.start, d.Rest); err != nil {
		c.resolve(id, err)
	}
}

// await gives a push its id, unless the connection has ended.
func (c *conn) await(a awaited) (id uint64, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state() == ended {
		return 0, false
	}
	if c.acks == nil {
		c.acks = map[uint64]awaited{}
	}
	c.pushes++
	c.acks[c.pushes] = a
	return c.pushes, true
}

// resolve finishes a push, if it is still awaited.
func (c *conn) resolve(id uint64, err error) {
	c.mu.Lock()
	a, found := c.acks[id]
	delete(c.acks, id)
	c.mu.Unlock()
	if found {
		c.finish(a, err)
	}
}

func (c *conn) finish(a awaited, err error) {
	result := "acked"
	if err != nil {
		result = "failed"
	}
	c.server.metrics.pushes.WithLabelValues(a.messageType, result).Inc()
	a.done(err)
}

// expirePushes is called by each sweep.
func (c *conn) expirePushes() {
	var late []uint64
	c.mu.Lock()
	for id, a := range c.acks {
		a.sweeps--
		if a.sweeps == -1 {
			late = append(late, id)
		}
		c.acks[id] = a
	}
	c.mu.Unlock()
	if len(late) == 0 {
		return
	}
	go func() { // Each takes the registry's lock, which the sweep must not wait for.
		for _, id := range late {
			c.resolve(id, context.DeadlineExceeded)
		}
	}()
}

// readAck judges an ack by its id and result code alone: the Go and Python SDKs
// send wrong types, and Go says success:false in most of its acks.
func (c *conn) readAck(body []byte) {
	c.hear()
	var ack struct {
		ResultCode int    `json:"resultCode"`
		RequestID  string `json:"requestId"`
	}
	if wire.Unmarshal(body, &ack) != nil {
		return
	}
	id, _ := strconv.ParseUint(ack.RequestID, 10, 64) // No push has the id 0.
	if ack.ResultCode == wire.CodeOK {
		c.resolve(id, nil)
	} else {
		c.resolve(id, fmt.Errorf("the client answered with result code %d", ack.ResultCode))
	}
}

// probe asks a quiet client to speak. Its answer counts like any sign of life.
// A client that does not read is left with one such question at most.
func (c *conn) probe() {
	already := c.probing.Swap(true)
	if already {
		return
	}
	defer c.probing.Store(false)
	s := sink[string]{c, always[string](wire.TypeClientDetection), func(p *wire.Payload, module string, id uint64) {
		p.Body = wire.MustMarshal(pushHead(id, module))
	}}
	s.Send("internal", answerLimit, func(error) {})
	s.Flush()
}
