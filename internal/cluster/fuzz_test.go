package cluster

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParseLocation(f *testing.F) {
	f.Add("[::1]:8848/9000")
	f.Add("rollcall-0.internal:65000")
	f.Fuzz(func(t *testing.T, text string) {
		location, err := parseLocation(text)
		if err != nil {
			return
		}
		host, port, err := net.SplitHostPort(location.PeerAddress)
		require.NoError(t, err)
		require.Equal(t, hostOf(location.Address), host)
		again, err := parseLocation(location.Address + "/" + port)
		require.NoError(t, err)
		require.Equal(t, location, again)
	})
}
