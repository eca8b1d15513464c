//go:build long

package client_test

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/require"
)

var nacos = flag.String("nacos", "", "HOST:PORT of a running Nacos without auth")

func TestBasicCallsOnNacos(t *testing.T) {
	require.NotEmpty(t, *nacos, "name a server with -nacos")
	basicCalls(t, *nacos)
}
