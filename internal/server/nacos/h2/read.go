package h2

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/http2"
)

// Between bursts a connection gives up its buffers and the stack that its calls have
// grown, which are two thirds of its memory. Most clients say nothing but a health
// check every five seconds, so a burst ends as soon as it has read what woke it.
// But after busyAfter bursts, each within quietAfter of the last, the next lasts
// until the client has been silent for that long.
const (
	quietAfter = 200 * time.Millisecond
	busyAfter  = 4
	// firstSize is what a connection keeps to read into. A health check fits.
	firstSize = 256
)

var (
	errQuiet = errors.New("the client has nothing more to say for now")
	// ErrPanic is the start of the error with which a fault of the program ends a connection.
	ErrPanic = errors.New("panic")
)

// A burst reads a connection for as long as its client keeps talking.
type burst struct {
	conn   *Conn
	in     *bufio.Reader
	frames *http2.Framer
	first  []byte // What woke the connection, until it is read.
	// between is set while no frame is begun, and heard if bytes came since the deadline was set.
	between, heard bool
	lingers        bool
}

var bursts = sync.Pool{New: func() any {
	b := new(burst)
	b.in = bufio.NewReader(b)
	return b
}}

// read waits for the client on a stack that stays small, and leaves the rest to bursts.
func (c *Conn) read(ctx context.Context) error {
	first, ended := make([]byte, firstSize), make(chan error)
	for streak, last := 0, time.Now(); ; last = time.Now() {
		n, err := c.socket.Read(first)
		if n == 0 && err != nil {
			return err
		}
		streak++
		if time.Since(last) >= quietAfter {
			streak = 0
		}
		lingers := streak >= busyAfter
		go func() { ended <- c.readBurst(ctx, first[:n], lingers) }()
		if err := <-ended; !errors.Is(err, errQuiet) {
			return err
		} else if lingers {
			streak = 0
		}
	}
}

func (c *Conn) readBurst(ctx context.Context, first []byte, lingers bool) (err error) {
	b, _ := bursts.Get().(*burst)
	*b = burst{conn: c, in: b.in, first: first, lingers: lingers, frames: http2.NewFramer(nil, b.in)}
	b.frames.SetMaxReadFrameSize(frameSize)
	b.frames.SetReuseFrames()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v\n%s", ErrPanic, cause, debug.Stack())
		}
		b.in.Reset(b)
		*b = burst{in: b.in}
		bursts.Put(b)
	}()
	if lingers {
		err = c.socket.SetReadDeadline(time.Now().Add(quietAfter))
	}
	if err == nil && !c.greeted {
		err = c.greet(b.in)
	}
	for err == nil {
		err = b.next(ctx)
	}
	if errors.Is(err, http2.ErrFrameTooLarge) {
		err = http2.ConnectionError(http2.ErrCodeFrameSize)
	}
	if code, ok := errors.AsType[http2.ConnectionError](err); ok {
		c.goAway(http2.ErrCode(code))
	}
	return err
}

// next reads a frame and acts on it.
func (b *burst) next(ctx context.Context) error {
	c := b.conn
	b.between = !c.request.open
	_, err := b.in.Peek(1)
	b.between = false
	if err != nil {
		return err
	}
	frame, err := b.frames.ReadFrame()
	if err == nil {
		err = c.readFrame(ctx, frame)
	}
	failure, ok := errors.AsType[http2.StreamError](err)
	if !ok {
		return err
	}
	if failure.StreamID > c.lastID { // Its headers were skipped, so the two tables differ now.
		return http2.ConnectionError(failure.Code)
	}
	c.reset(failure.StreamID, new(failure.Code))
	return nil
}

// Read sends the answers so far before it waits for more, so that calls which
// arrive together share one write.
func (b *burst) Read(p []byte) (int, error) {
	if n := copy(p, b.first); n > 0 {
		b.first = b.first[n:]
		return n, nil
	}
	socket := b.conn.socket
	b.conn.flush()
	if b.between && !b.lingers {
		return 0, errQuiet
	}
	for {
		n, err := socket.Read(p)
		if n > 0 {
			b.heard = true
			return n, nil // An error comes again.
		} else if failure, ok := errors.AsType[net.Error](err); !ok || !failure.Timeout() || errors.Is(err, syscall.ETIMEDOUT) {
			return 0, err // It is not our deadline that has passed.
		}
		if b.between && !b.heard {
			return 0, cmp.Or(socket.SetReadDeadline(time.Time{}), errQuiet)
		}
		b.heard = false
		if err := socket.SetReadDeadline(time.Now().Add(quietAfter)); err != nil {
			return 0, err
		}
	}
}
