package cli_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/migrate/migratetest"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestMigrateAndBridgeStatusTellAPersonWhatIsLeft(t *testing.T) {
	t.Parallel()
	old, fresh := nodetest.Start(t), nodetest.Start(t)
	publish := func(on *nodetest.Node, dataID, content string) {
		migratetest.Call(t, on.URL(), "POST /v1/cs/configs", "dataId", dataID, "group", "G", "content", content)
	}
	publish(old, "a", "theirs")
	publish(old, "b", "theirs")
	publish(fresh, "b", "mine")
	migratetest.Call(t, old.URL(), "POST /v1/ns/instance", "serviceName", "web", "ip", "127.0.0.2", "port", "1",
		"metadata", "preserved.heart.beat.timeout=600000,preserved.ip.delete.timeout=600000")

	got := against(t, fresh, "migrate", "--from", old.URL())
	require.Equal(t, 1, got.code)
	require.Regexp(t, `configs +\[#{30}\] 2/2\n`, got.err)
	require.Regexp(t, `different +config +public/G/b +its content differs`, got.out)
	require.Contains(t, got.out, "Compared 2 md5s: 1 equal, 1 not.")

	got = against(t, fresh, "bridge", "status", "--from", old.URL())
	require.Zero(t, got.code, got.err)
	require.Regexp(t, `STILL ON NACOS.*\n127\.0\.0\.2 +- +web `, got.out)
	require.Regexp(t, `instance +public/DEFAULT_GROUP/web 127\.0\.0\.2:1 +only on Nacos`, got.out)
}
