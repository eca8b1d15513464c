package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func (v *visit) checkGRPC(ctx context.Context) {
	port, _ := strconv.Atoi(v.URL.Port()) // url.Parse has checked it.
	address := net.JoinHostPort(v.URL.Hostname(), strconv.Itoa(port+v.options.GRPCOffset))
	if err := v.tryGRPC(ctx, address); err != nil {
		v.note(GRPC, Fault, "%s, the HTTP port +%d, %v", address, v.options.GRPCOffset, err)
	} else {
		v.note(GRPC, OK, "%s takes an SDK's connection", address)
	}
}

// tryGRPC returns the rest of a sentence about the address, if anything is wrong.
func (v *visit) tryGRPC(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, v.options.Timeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("is not reachable: 2.x and 3.x SDKs need it, so open it or forward it as plain TCP (%w)", err)
	}
	_ = socket.Close()
	conn, err := v.openGRPC(address)
	if err != nil {
		return err
	}
	defer conn.Close()

	var header metadata.MD
	if _, err := v.call(ctx, conn, wire.TypeServerCheck, struct{}{}, grpc.Header(&header)); err != nil {
		return fmt.Errorf("accepts connections but does not answer an SDK: forward it as plain TCP, not as HTTP, to the node's gRPC port (%w)", err)
	}
	if v.admitted && len(header.Get(wire.RollcallHeader)) == 0 {
		return errors.New("leads to another server than the HTTP port does, perhaps still to Nacos")
	}
	if err := v.setUp(ctx, conn); err != nil {
		return fmt.Errorf("answers single calls but takes no connection: the node is not ready, or a proxy spreads one connection's calls (%w)", err)
	}
	if err := v.setUpMore(ctx, address); err != nil {
		return fmt.Errorf("takes one connection but not several at once: a proxy mixes them, so forward it as plain TCP (%w)", err)
	}
	if !v.admitted {
		return nil
	}
	// A list of services is the one call that every user may make.
	list := map[string]any{"namespace": v.options.Namespace, "groupName": "DEFAULT_GROUP", "pageNo": 1, "pageSize": 1}
	switch code, err := v.call(ctx, conn, wire.TypeServiceList, list); {
	case code == wire.CodeForbidden:
		return fmt.Errorf("refuses the login that the HTTP port took, so it may lead to another cluster (%w)", err)
	case err != nil:
		return fmt.Errorf("does not list services (%w)", err)
	}
	return nil
}

func (v *visit) openGRPC(address string) (*grpc.ClientConn, error) {
	transport := insecure.NewCredentials()
	if v.URL.Scheme == "https" {
		transport = credentials.NewTLS(v.TLS)
	}
	return grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(transport), grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(wire.Codec{})))
}

// setUpMore holds several connections at once, since a proxy may mix only those
// that meet on one of its threads.
func (v *visit) setUpMore(ctx context.Context, address string) error {
	const more = 8
	for range more {
		conn, err := v.openGRPC(address)
		if err != nil {
			return err
		}
		defer conn.Close()
		if err := v.setUp(ctx, conn); err != nil {
			return err
		}
	}
	return nil
}

// setUp opens the stream on which an SDK is sent its news.
func (v *visit) setUp(ctx context.Context, conn *grpc.ClientConn) error {
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/"+wire.StreamService+"/"+wire.StreamMethod)
	if err != nil {
		return err
	}
	setup := wire.ConnectionSetupRequest{ClientVersion: "rollcall-doctor", Labels: wire.StringMap{"source": "sdk", "module": "naming"}}
	if err := stream.SendMsg(&wire.Payload{Type: wire.TypeConnectionSetup, Body: wire.MustMarshal(setup)}); err != nil {
		return err
	}
	// The setup has no answer, but a call waits for it. On a busy node that takes more than one.
	for tries := 1; ; tries++ {
		if code, err := v.call(ctx, conn, wire.TypeHealthCheck, struct{}{}); code != wire.CodeUnregistered || tries == 3 {
			return err
		}
	}
}

// call returns Nacos's error code with a refusal.
func (v *visit) call(ctx context.Context, conn *grpc.ClientConn, kind string, request any, options ...grpc.CallOption) (code int, err error) {
	out, in := wire.Payload{Type: kind, Body: wire.MustMarshal(request), Headers: map[string]string{"accessToken": v.token}}, wire.Payload{}
	if err := conn.Invoke(ctx, "/"+wire.UnaryService+"/"+wire.UnaryMethod, &out, &in, options...); err != nil {
		return 0, err
	}
	var response wire.Response
	if err := wire.Unmarshal(in.Body, &response); err != nil || response.ResultCode == wire.CodeOK {
		return 0, err
	}
	return response.ErrorCode, fmt.Errorf("code %d: %.200s", response.ErrorCode, response.Message)
}
