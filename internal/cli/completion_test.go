package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCompletion(t *testing.T) {
	for line, want := range map[string]string{
		"com":                       "completion",
		"cluster re":                "rebalance remove recover",
		"config rollout pro":        "promote",
		"serve --backup-":           "--backup-dir --backup-every --backup-keep --backup-recipients",
		"serve --auth o":            "on observe off",
		"serve --auth = ob":         "observe",
		"--settings config vers":    "version",
		"config get -n list --serv": "--server",
		"bridge --configs to-r":     "to-rollcall",
		"completion ":               "bash zsh fish",
		"serve --data-dir ":         "",
		"restore ":                  "",
	} {
		r := rollcall(t, "", append([]string{"complete", "--"}, strings.Split(line, " ")...)...)
		require.Zero(t, r.code, "%s: %s", line, r.err)
		require.Equal(t, want, strings.Join(strings.Fields(r.out), " "), line)
	}
}
