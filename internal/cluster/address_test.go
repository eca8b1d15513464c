package cluster

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOwnLocation(t *testing.T) {
	for _, c := range []struct {
		options Options
		bound   string
		want    Location
	}{
		{Options{Address: "127.0.0.2:8848"}, "", Location{"127.0.0.2:8848", ""}},
		{Options{Address: "127.0.0.2:8848"}, "[::]:7000", Location{"127.0.0.2:8848", "127.0.0.2:7000"}},
		{Options{Advertise: "a:30000"}, "[::]:9849", Location{"a:30000", "a:31001"}},
		{Options{Advertise: "a:30000", PeerListen: ":7000"}, "[::]:7000", Location{"a:30000", "a:7000"}},
		{Options{Advertise: " [::1]:30000/30001", PeerListen: ":7000"}, "[::]:7000", Location{"[::1]:30000", "[::1]:30001"}},
	} {
		got, _, err := ownLocation(c.options, c.bound)
		require.NoError(t, err)
		require.Equal(t, c.want, got)
	}
}
