package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/apiclient"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// BenchmarkPlanOf10000Configs times the dry run of an import through the API, of YAML configs with 40 keys
// each. The baseline is the import itself as Nacos's API makes it, without a plan.
func BenchmarkPlanOf10000Configs(b *testing.B) {
	const configs = 10_000
	pack := func(prefix, limit string) []byte {
		var docs []config.Document
		for i := range configs {
			var text strings.Builder
			fmt.Fprintf(&text, "shop:\n  limit: %s\n  password: p%d\n", limit, i)
			for line := range 38 {
				fmt.Fprintf(&text, "  key-%d: value %d\n", line, i)
			}
			docs = append(docs, yamlConfig(fmt.Sprint(prefix, i, ".yaml"), text.String()))
		}
		return zipOf(b, docs)
	}
	n, stored := nodetest.Start(b), pack("svc-", "1")
	write := func(b *testing.B) {
		req := ops.ConfigImport{Transfer: editor.Transfer{Namespace: "public", Policy: config.Overwrite, AsNacos: true}, RawBody: stored}
		require.NoError(b, failure(ops.ImportConfigs.Do(b.Context(), n.Ops(), operator, req)))
	}
	write(b)
	client := &apiclient.Client{Server: n.URL(), Transport: apiclient.NewTransport(nil)}
	for _, c := range []struct {
		action plan.Action
		file   []byte
	}{{plan.Unchanged, stored}, {plan.Create, pack("new-", "1")}, {plan.Replace, pack("svc-", "many")}} {
		b.Run(string(c.action), func(b *testing.B) {
			req := ops.ConfigImport{Transfer: editor.Transfer{Namespace: "public", Policy: config.Overwrite, Review: dryRun}, RawBody: c.file}
			for b.Loop() {
				done, err := apiclient.Call(b.Context(), client, ops.ImportConfigs, req)
				require.NoError(b, err)
				require.Equal(b, plan.Totals{c.action: configs}, done.Plan.Totals)
			}
		})
	}
	b.Run("baseline", func(b *testing.B) {
		for b.Loop() {
			write(b)
		}
	})
}
