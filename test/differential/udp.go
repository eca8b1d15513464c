package differential

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net"
	"strconv"
	"sync"
)

// A udpClient takes pushes as a 1.x SDK does, and acknowledges them.
type udpClient struct {
	socket net.PacketConn

	mu     sync.Mutex
	latest answer
}

// listenUDP listens on the address that requests come from, since Nacos pushes
// to the one that they name and Rollcall to the one that it sees.
func listenUDP(ctx context.Context) (*udpClient, error) {
	socket, err := new(net.ListenConfig).ListenPacket(ctx, "udp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	c := &udpClient{socket: socket, latest: answer{status: "none", kind: "-"}}
	go func() {
		buffer := make([]byte, 64<<10)
		for n, from, err := socket.ReadFrom(buffer); err == nil; n, from, err = socket.ReadFrom(buffer) {
			_, _ = socket.WriteTo(c.accept(buffer[:n]), from) // ReadFrom reports a closed socket.
		}
	}()
	return c, nil
}

// accept notes a push and returns its acknowledgement. What cannot be read shows as null.
func (c *udpClient) accept(datagram []byte) []byte {
	kind := "plain"
	if unpacked, err := gzip.NewReader(bytes.NewReader(datagram)); err == nil {
		kind = "gzip"
		datagram, _ = io.ReadAll(unpacked)
	}
	var body map[string]any
	_ = newDecoder(datagram).Decode(&body)
	if text, ok := body["data"].(string); ok {
		var list any
		_ = newDecoder([]byte(text)).Decode(&list)
		body["data"] = list
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest = answer{status: "pushed", kind: kind, body: body}
	return []byte(compact(map[string]any{"type": "push-ack", "lastRefTime": compact(body["lastRefTime"]), "data": ""}))
}

func (c *udpClient) last() answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest
}

func (c *udpClient) port() string { return strconv.Itoa(c.socket.LocalAddr().(*net.UDPAddr).Port) }

func (c *udpClient) close() { _ = c.socket.Close() }
