package differential_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/differential"
	"github.com/rollcall-registry/rollcall/test/harness"
)

func loadKnown(t *testing.T) differential.Known {
	t.Helper()
	known, err := differential.LoadKnown()
	require.NoError(t, err)
	return known
}

func TestAnswersAreThoseOfNacos(t *testing.T) {
	t.Parallel()
	known := loadKnown(t)
	open, closed := harness.StartNode(t), harness.StartNode(t, harness.WithAuth())
	scripts, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, scripts)

	var all []differential.Verdict
	for _, script := range scripts {
		cases, err := differential.Load(script)
		require.NoError(t, err)
		steps := 0
		for _, c := range cases {
			steps += len(c.Steps)
		}
		server := differential.Server{Addr: open.Addr()}
		if filepath.Base(script) == "auth.txt" {
			server = differential.Server{Addr: closed.Addr(), Password: harness.AdminPassword}
		}
		verdicts, err := differential.Replay(t.Context(), server, known, harness.Patience, cases)
		require.NoError(t, err)
		require.Len(t, verdicts, steps, "%s has requests without a recorded answer", script)
		for _, v := range verdicts {
			if len(v.Unexplained()) > 0 {
				t.Errorf("%s: %v", script, v)
			}
		}
		all = append(all, verdicts...)
	}
	assert.Empty(t, known.Stale(all), "known.yaml lists differences that no longer occur")
}

func TestKnownDifferencesAreDocumented(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/compatibility.md")
	require.NoError(t, err)
	text := strings.Join(strings.Fields(string(page)), " ")
	for _, entry := range loadKnown(t) {
		assert.True(t, strings.Contains(text, entry.What), "docs/compatibility.md lacks: %s", entry.What)
	}
}

func TestAnExcusedStatusLeavesTheWordsToBeCompared(t *testing.T) {
	t.Parallel()
	cases, err := differential.Parse("== words\nPOST /v1/auth/roles?role=$id&username=$id\n  2.5 400 plain \"other words\"\n  3.0 200 - \"\"")
	require.NoError(t, err)
	verdicts, err := differential.Replay(t.Context(), differential.Server{Addr: harness.StartNode(t).Addr()}, loadKnown(t), 0, cases)
	require.NoError(t, err)
	require.Len(t, verdicts[0].Unexplained(), 1)
	require.Equal(t, "body", verdicts[0].Unexplained()[0].Field)
}

// The comparison itself must notice what it is there to notice.
func TestDifferencesAreFound(t *testing.T) {
	t.Parallel()
	server := differential.Server{Addr: harness.StartNode(t).Addr()}
	const request = "GET /v1/ns/service/list?namespaceId=$id&pageNo=1&pageSize=1"
	for _, tc := range []struct {
		name, recorded string
		want           []string
	}{
		{"same", `2.5 200 json {"count":0,"doms":[]}`, nil},
		{"status", `2.5 404 json {"count":0,"doms":[]}`, []string{"status"}},
		{"media type", `2.5 200 plain {"count":0,"doms":[]}`, []string{"type"}},
		{"type of a value", `2.5 200 json {"count":"0","doms":null}`, []string{"body.count", "body.doms"}},
		{"length", `2.5 200 json {"count":0,"doms":["a"]}`, []string{"body.doms.#"}},
		{"field of no version", `2.5 200 json {"doms":[]}`, []string{"body.count"}},
		{"header", `2.5 200 json {"count":0,"doms":[]} {"isBeta":"true"}`, []string{"header.isBeta"}},
		{"either version", "2.5 200 json {\"count\":1,\"doms\":[]}\n  3.0 but body.count=0", nil},
		{"field of another version", "2.5 200 json {\"doms\":[]}\n  3.0 but body.count=0 | body.more=1", nil},
		{"no version whole", "2.5 200 json {\"a\":1,\"count\":0,\"doms\":[]}\n  3.0 but body.a=absent | body.b=1", []string{"body.a"}},
	} {
		cases, err := differential.Parse("== " + tc.name + "\n" + request + "\n  " + tc.recorded)
		require.NoError(t, err)
		verdicts, err := differential.Replay(t.Context(), server, nil, time.Duration(0), cases)
		require.NoError(t, err)
		var got []string
		for _, d := range verdicts[0].Unexplained() {
			got = append(got, d.Field)
		}
		assert.Equal(t, tc.want, got, tc.name)
	}
}
