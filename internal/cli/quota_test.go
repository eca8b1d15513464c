package cli_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestAQuotaIsSetShownAndReset(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	mustPutConfig(t, n, "first", "1")
	succeed(t, n, "quota", "set", "*", "--services", "7000")
	succeed(t, n, "quota", "set", "public", "--bytes", "1MiB")
	succeed(t, n, "quota", "set", "public", "--configs", "1")
	require.Regexp(t, `\npublic +1 of 1 +513 B of 1.0 MiB +0 of 7,000 +0 of 2,000,000\n`, succeed(t, n, "quota", "list"))
	requireRefusal(t, putConfig(t, n, "second", "2", "--dry-run"), "has a quota of 1 config")
	require.Contains(t, against(t, n, "doctor").out, `the quota of "public" is used up`)
	requireRefusal(t, against(t, n, "quota", "set", "public", "--configs=-1"), "negative")
	requireRefusal(t, against(t, n, "quota", "set", "public"), "at least one limit")

	succeed(t, n, "quota", "reset", "public")
	mustPutConfig(t, n, "second", "2")
	require.Contains(t, succeed(t, n, "timeline"), `quota of "public": configs 1, bytes 1.0 MiB, services default`)
}
