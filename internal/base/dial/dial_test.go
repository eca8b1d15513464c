package dial

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

// The hook is called by hand, so that a broken rule still sends nothing.
func TestRuleOnResolvedAddresses(t *testing.T) {
	for _, address := range []string{
		"169.254.169.254:80", "[::ffff:169.254.0.1]:80", "[fe80::1%eth0]:80", "224.0.0.1:9", "[ff02::1]:9",
		"255.255.255.255:9", "100.100.100.200:80", "[fd00:ec2::254]:80",
	} {
		require.ErrorIs(t, control(t.Context(), "tcp", address, nil), ErrForbidden, address)
	}
	for _, address := range []string{"127.0.0.9:80", "10.1.2.3:80", "[::1]:80", "[2001:db8::1]:80"} {
		require.NoError(t, control(t.Context(), "tcp", address, nil), address)
	}
}

func TestDialsLoopback(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	conn, err := Context(t.Context(), "tcp", listener.Addr().String())
	require.NoError(t, err)
	require.NoError(t, conn.Close())
}
