package cli

import (
	"reflect"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
)

func TestSettingsTakeDays(t *testing.T) {
	t.Setenv("ROLLCALL_TOKEN_TTL", "7d")
	serve, err := parseServe("--idle-timeout", "1d12h", "--settings", writeFile(t, "backup-every: 1d\n"))
	require.NoError(t, err)
	require.Equal(t, []time.Duration{168 * time.Hour, 36 * time.Hour, 24 * time.Hour}, []time.Duration{serve.TokenTTL, serve.IdleTimeout, serve.BackupEvery})
}

func TestEveryDurationOfEveryCommandTakesDays(t *testing.T) {
	found := 0
	require.NoError(t, kong.Visit(newParser().Model, func(node kong.Visitable, next kong.Next) error {
		if value, ok := node.(*kong.Value); ok {
			switch value.Target.Interface().(type) {
			case time.Duration, *time.Duration, clock.Duration:
				found++
				target := reflect.New(value.Target.Type()).Elem()
				require.NoError(t, value.Parse(kong.Scan("2d"), target), value.Name)
				require.Equal(t, "48h0m0s", target.Interface().(interface{ String() string }).String(), value.Name)
			}
		}
		return next(nil)
	}))
	require.Greater(t, found, 20)
}
