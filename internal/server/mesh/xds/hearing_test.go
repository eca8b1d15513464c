package xds

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/test/bufconn"

	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

// A cutConn loses what is written to it once it is cut.
type cutConn struct {
	net.Conn
	cut context.Context
}

func (c cutConn) Write(b []byte) (int, error) {
	select {
	case <-c.cut.Done():
		return len(b), nil
	default:
		return c.Conn.Write(b)
	}
}

func TestAClientThatIsCutOffIsToldFromOneThatLeaves(t *testing.T) {
	for _, want := range []eviction.Cause{eviction.Closed, eviction.Mute} {
		synctest.Test(t, func(t *testing.T) {
			listener, ended := bufconn.Listen(1<<16), make(chan eviction.Cause, 1)
			server := grpc.NewServer(grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingTimeout}),
				grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
					<-stream.Context().Done()
					cause, _ := lossOf(stream.Context())
					ended <- cause
					return nil
				}))
			go func() { _ = server.Serve(hearingListener{listener}) }()
			defer server.Stop()

			cut, cutNow := context.WithCancel(t.Context())
			defer cutNow()
			client, err := grpc.NewClient("passthrough:///server", grpc.WithTransportCredentials(insecure.NewCredentials()),
				grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
					conn, err := listener.DialContext(ctx)
					return cutConn{conn, cut}, err
				}))
			require.NoError(t, err)
			defer client.Close()
			_, err = client.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/any/Stream")
			require.NoError(t, err)

			time.Sleep(5*pingAfter - time.Second)
			if want == eviction.Mute {
				cutNow()
			} else {
				require.NoError(t, client.Close())
			}
			require.Equal(t, want, <-ended)
		})
	}
}
