package httpapi

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollcall-registry/rollcall/internal/base/dial"
	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// gzipFrom is the size from which Nacos compresses a datagram.
const gzipFrom = 1024

// A pusher sends lists to 1.x clients in datagrams, and collects their acks.
// It opens its socket for the first push, so most nodes never have one.
type pusher struct {
	host    netip.Addr
	packers sync.Pool
	reader  sync.WaitGroup
	life    context.Context //nolint:containedctx // The pushes that wait end with it.
	end     context.CancelFunc

	mu     sync.Mutex
	socket *net.UDPConn
	lastID int64 // Below 2^53, since the Node SDK handles it as a float.
	acks   map[expectedAck]wake.Signal
}

type expectedAck struct {
	from netip.Addr
	id   string
}

func newPusher(host netip.Addr) *pusher {
	life, end := context.WithCancel(context.Background())
	return &pusher{
		host: host, life: life, end: end, lastID: time.Now().UnixMicro(), acks: map[expectedAck]wake.Signal{},
		packers: sync.Pool{New: func() any { return gzip.NewWriter(nil) }},
	}
}

// push sends a list and waits for its ack.
func (p *pusher) push(ctx context.Context, to netip.AddrPort, list []byte) error {
	if !dial.Allowed(to.Addr()) {
		return dial.ErrForbidden
	}
	socket, id, err := p.next()
	if err != nil {
		return err
	}
	key, acked := expectedAck{from: to.Addr(), id: strconv.FormatInt(id, 10)}, wake.NewSignal()
	p.mu.Lock()
	p.acks[key] = acked
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.acks, key)
	}()

	datagram := p.pack(wire.MustMarshal(object{"type": "dom", "data": string(list), "lastRefTime": id}))
	if _, err := socket.WriteToUDPAddrPort(datagram, to); err != nil {
		return err // Such as for a list too large for a datagram. The next poll fetches it.
	}
	if !acked.Wait(ctx) {
		return ctx.Err()
	}
	return nil
}

// next returns the socket and the id of a new packet.
func (p *pusher) next() (*net.UDPConn, int64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return nil, 0, net.ErrClosed
	}
	if p.socket == nil {
		socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(p.host, 0)))
		if err != nil {
			return nil, 0, err
		}
		p.socket = socket
		p.reader.Go(func() { p.readAcks(socket) })
	}
	p.lastID++
	return p.socket, p.lastID, nil
}

func (p *pusher) pack(packet []byte) []byte {
	if len(packet) < gzipFrom {
		return packet
	}
	var packed bytes.Buffer
	packer, _ := p.packers.Get().(*gzip.Writer)
	defer p.packers.Put(packer)
	packer.Reset(&packed)
	_, _ = packer.Write(packet) // A bytes.Buffer takes everything.
	_ = packer.Close()
	return packed.Bytes()
}

func (p *pusher) readAcks(socket *net.UDPConn) {
	buffer := make([]byte, 1024)
	for {
		n, from, err := socket.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		var ack struct {
			ID jsontext.Value `json:"lastRefTime"` // Java and Go send a string, Node a number.
		}
		if err != nil || wire.Unmarshal(buffer[:n], &ack) != nil {
			continue
		}
		p.mu.Lock()
		acked := p.acks[expectedAck{from: from.Addr().Unmap(), id: strings.Trim(string(ack.ID), `"`)}]
		p.mu.Unlock()
		acked.Send() // It does nothing for an ack that was not expected, or came twice.
	}
}

func (p *pusher) close() (err error) {
	p.mu.Lock()
	if p.socket != nil && p.life.Err() == nil {
		err = p.socket.Close()
	}
	p.end()
	p.mu.Unlock()
	p.reader.Wait()
	return err
}
