package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/rollcall-registry/rollcall/internal/nacosclient/rpc"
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

	server, err := conn.Check(ctx)
	if err != nil {
		return fmt.Errorf("accepts connections but does not answer an SDK: forward it as plain TCP, not as HTTP, to the node's gRPC port (%w)", err)
	}
	if v.admitted && !server.Rollcall {
		return errors.New("leads to another server than the HTTP port does, perhaps still to Nacos")
	}
	if err := setUp(ctx, conn); err != nil {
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
	switch err := conn.WithToken(v.token).Call(ctx, wire.TypeServiceList, list, nil); {
	case wire.ErrorCode(err) == wire.CodeForbidden:
		return fmt.Errorf("refuses the login that the HTTP port took, so it may lead to another cluster (%w)", err)
	case err != nil:
		return fmt.Errorf("does not list services (%w)", err)
	}
	return nil
}

func (v *visit) openGRPC(address string) (*rpc.Conn, error) {
	if v.URL.Scheme != "https" {
		return rpc.Open(address, nil)
	}
	return rpc.Open(address, cmp.Or(v.TLS, new(tls.Config)))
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
		if err := setUp(ctx, conn); err != nil {
			return err
		}
	}
	return nil
}

// setUp opens the stream on which an SDK is sent pushes.
func setUp(ctx context.Context, conn *rpc.Conn) error {
	setup := wire.ConnectionSetupRequest{ClientVersion: "rollcall-doctor", Labels: wire.StringMap{"source": "sdk", "module": "naming"}}
	if err := conn.SetUp(ctx, setup); err != nil {
		return err
	}
	return conn.AwaitSetup(ctx, 3) // A busy node needs more than one try. Many would get past a proxy that spreads calls.
}
