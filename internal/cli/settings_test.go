package cli

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the table of flags in docs/settings.md")

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func parseServe(args ...string) (serveCmd, error) {
	command, err := newParser().Parse(append([]string{"serve"}, args...))
	if err != nil {
		return serveCmd{}, err
	}
	return command.Selected().Target.Interface().(serveCmd), nil
}

func TestAFlagBeatsTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	t.Setenv("ROLLCALL_SETTINGS", writeFile(t, "listen: file:1\ndata-dir: file\nshed-time: 9s\nserver: for other commands\n"))
	t.Setenv("ROLLCALL_LISTEN", "env:1")
	t.Setenv("ROLLCALL_DATA_DIR", "env")
	serve, err := parseServe("--listen", "flag:1")
	require.NoError(t, err)
	require.Equal(t, "flag:1", serve.Listen)
	require.Equal(t, "env", filepath.Base(serve.DataDir))
	require.Equal(t, 9*time.Second, serve.ShedTime)
	require.Equal(t, "text", serve.LogFormat)
}

func TestASettingsFileAsPeopleSaveIt(t *testing.T) {
	for name, text := range map[string]string{
		"clean":        "data-dir: 010\npeers: [a:1, b:1]\nnon-voter: true\n",
		"from Windows": "\ufeffdata-dir: 010\r\npeers:\r\n  - a:1\r\n  - b:1\r\nnon-voter: true\r\n",
		"by hand":      "---\nData_Dir: '010' # Here.\nPEERS: a:1,b:1\nnon_voter: Yes\nadvertise:\n---\n",
	} {
		serve, err := parseServe("--settings", writeFile(t, text))
		require.NoError(t, err, name)
		require.Equal(t, "010", filepath.Base(serve.DataDir), name)
		require.Equal(t, []string{"a:1", "b:1"}, serve.Peers, name)
		require.True(t, serve.NonVoter, name)
	}
}

func TestABadSettingsFileIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"\nlisen: a:1":                    `line 2: "lisen" is not the name of a flag`,
		"cluster-secret: x":               "not the name of a flag",
		"listen: {host: a}":               "must be a value or a list",
		"data-dir: a\ndata_dir: b":        "data-dir is set twice",
		"listen: a:1\n---\ndata-dir: b\n": "one YAML document",
		"shed-time: soon":                 "--shed-time",
		"listen: [":                       "line 2: did not find", // Where the file ends.
	} {
		_, err := parseServe("--settings", writeFile(t, text))
		require.ErrorContains(t, err, want)
	}
	_, err := parseServe("--settings", "absent.yaml")
	require.ErrorContains(t, err, "absent.yaml: no such file")
}

func TestASecretComesFromTheEnvironmentOrAFile(t *testing.T) {
	for _, text := range []string{"s3", "s3\n", "\ufeffs3\r\n", "\xff\xfes\x003\x00"} {
		t.Setenv("KEY_FILE", writeFile(t, text))
		value, err := secret("KEY")
		require.NoError(t, err)
		require.Equal(t, "s3", value)
	}
	t.Setenv("KEY", "other")
	_, err := secret("KEY")
	require.ErrorContains(t, err, "keep one")
}

func TestTheDocsListEverySetting(t *testing.T) {
	const path, head = "../../docs/settings.md", "| Flag | Default | Meaning |\n|---|---|---|\n"
	command, err := newParser().Parse([]string{"serve"})
	require.NoError(t, err)
	var table strings.Builder
	for _, f := range command.Selected().Flags {
		byDefault := ""
		if f.Default != "" {
			byDefault = "`" + strings.ReplaceAll(f.Default, "|", `\|`) + "`"
		}
		help := strings.NewReplacer(" (default: "+f.Default+")", "", "|", `\|`).Replace(f.Help)
		fmt.Fprintf(&table, "| `--%s` | %s | %s |\n", f.Name, byDefault, help)
	}
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	before, rest, _ := strings.Cut(string(page), head)
	_, after, _ := strings.Cut(rest, "\n\n")
	want := before + head + table.String() + "\n" + after
	if *update {
		page = []byte(want)
		require.NoError(t, os.WriteFile(path, page, 0o600))
	}
	require.Equal(t, want, string(page), "run: go test ./internal/cli -run Docs -update")
	for _, name := range slices.Sorted(maps.Keys(new(serveCmd).Secrets())) {
		require.Contains(t, want, "| `"+name+"` |")
	}
}

func FuzzSettings(f *testing.F) {
	f.Add([]byte("listen: &a x:1\npeers: [*a, b]\n---\n"))
	known := map[string]bool{"listen": true, "peers": true}
	f.Fuzz(func(t *testing.T, text []byte) {
		values, _ := parseSettings(text, known)
		for name := range values {
			require.Contains(t, known, name)
		}
	})
}
