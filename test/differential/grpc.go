package differential

import (
	"cmp"
	"context"
	"maps"
	"net"
	"strconv"
	"strings"
	"sync"

	nacos "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/anypb"
)

const setupRequest = `{"clientVersion":"Nacos-Java-Client:v2.5.1","labels":{"source":"sdk","module":"naming"},"abilityTable":{}}`

// A connection is a gRPC client made of the Go SDK's stubs alone, so that it
// shares no code with Rollcall and hides nothing that a server says.
type connection struct {
	channel  *grpc.ClientConn
	clientIP string

	mu     sync.Mutex
	latest map[string]any // The last push about each service, config or stage of a fuzzy watch.
}

// dial connects to the gRPC port that belongs to an HTTP address.
func dial(ctx context.Context, addr, clientIP string, setUp bool) (*connection, error) {
	host, httpPort, _ := net.SplitHostPort(addr)
	port, err := strconv.Atoi(httpPort)
	if err != nil {
		return nil, err
	}
	channel, err := grpc.NewClient("passthrough:///"+net.JoinHostPort(host, strconv.Itoa(port+1000)),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return nil, err
	}
	c := &connection{channel: channel, clientIP: clientIP, latest: map[string]any{}}
	if setUp {
		if err := c.setUp(ctx); err != nil {
			c.close()
			return nil, err
		}
	}
	return c, nil
}

func (c *connection) setUp(ctx context.Context) error {
	if _, err := c.call(ctx, "ServerCheckRequest", "{}", nil); err != nil {
		return err
	}
	stream, err := nacos.NewBiRequestStreamClient(c.channel).RequestBiStream(ctx)
	if err != nil {
		return err
	}
	if err := stream.Send(c.payload("ConnectionSetupRequest", setupRequest)); err != nil {
		return err
	}
	if _, err := stream.Recv(); err != nil { // The SetupAckRequest.
		return err
	}
	go func() {
		for push, err := stream.Recv(); err == nil; push, err = stream.Recv() {
			_ = stream.Send(c.accept(push)) // Recv reports a broken stream.
		}
	}()
	return nil
}

// accept notes a push and returns its acknowledgement.
func (c *connection) accept(push *nacos.Payload) *nacos.Payload {
	var body map[string]any
	_ = newDecoder(push.GetBody().GetValue()).Decode(&body) // An unreadable push shows as null.
	pushType, subject := push.GetMetadata().GetType(), cmp.Or(body["dataId"], body["serviceKey"], body["groupKey"], body["syncType"])
	if info, ok := body["serviceInfo"].(map[string]any); ok {
		subject = info["name"]
	}
	if name, ok := subject.(string); ok {
		c.mu.Lock()
		c.latest[pushType+":"+name] = body
		c.mu.Unlock()
	}
	ack := map[string]any{"resultCode": 200, "errorCode": 0, "requestId": body["requestId"]}
	return c.payload(strings.TrimSuffix(pushType, "Request")+"Response", compact(ack))
}

func (c *connection) pushes() answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return answer{status: "pushed", kind: "grpc", body: maps.Clone(c.latest)}
}

func (c *connection) payload(messageType, body string) *nacos.Payload {
	return &nacos.Payload{
		Metadata: &nacos.Metadata{Type: messageType, ClientIp: c.clientIP, Headers: map[string]string{}},
		Body:     &anypb.Any{Value: []byte(body)},
	}
}

func (c *connection) call(ctx context.Context, requestType, body string, headers []string) (answer, error) {
	p := c.payload(requestType, body)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		p.Metadata.Headers[name] = value
	}
	reply, err := nacos.NewRequestClient(c.channel).Request(ctx, p)
	if err != nil {
		return answer{}, err
	}
	a := answer{status: reply.GetMetadata().GetType(), kind: "grpc"}
	err = newDecoder(reply.GetBody().GetValue()).Decode(&a.body)
	return a, err
}

func (c *connection) close() { _ = c.channel.Close() }
