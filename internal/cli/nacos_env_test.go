package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestServeNamesTheVariablesOfNacosInOneLine(t *testing.T) {
	for name, value := range map[string]string{
		"NACOS_AUTH_ENABLE": "true", "NACOS_AUTH_TOKEN": "hush", "MYSQL_SERVICE_PASSWORD": "hush", "MODE": "standalone", "NACOS_APPLICATION_PORT": "8848",
		"NACOS_SERVICE_HOST": "127.0.0.9", "NACOS_PORT": "tcp://127.0.0.9:8848", "NACOS_HEADLESS_PORT_8848_TCP_ADDR": "127.0.0.9", "NACOS_SERVERS": "",
	} {
		t.Setenv(name, value)
	}
	printed, interrupt := launch(t, "serve", "--listen", nodetest.Address(), "--data-dir", t.TempDir())
	printed.await(t, "msg=ready")
	require.Zero(t, interrupt())
	log := printed.String()
	require.Equal(t, 1, strings.Count(log, "are for Nacos and have no effect"))
	for _, name := range []string{"MODE", "MYSQL_SERVICE_PASSWORD", "NACOS_APPLICATION_PORT", "NACOS_AUTH_ENABLE", "NACOS_AUTH_TOKEN"} {
		require.Contains(t, log, name)
	}
	require.NotRegexp(t, `hush|NACOS_SERVICE_HOST|NACOS_PORT|NACOS_HEADLESS|NACOS_SERVERS`, log)
}
