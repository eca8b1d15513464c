package deploy

import (
	"crypto/rand"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// shellBlocks returns the commands in a page, without their comments.
func shellBlocks(t *testing.T, path string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(read(t, path), -1) {
		blocks = append(blocks, regexp.MustCompile(` +# .*`).ReplaceAllString(match[1], ""))
	}
	return blocks
}

// runFirstExample starts the README's server and runs what it says for a second
// terminal, with only bin added to the system's path. Namespaces make the default
// ports free, and end the server with the script.
func runFirstExample(t *testing.T, readme, bin string) {
	blocks := shellBlocks(t, readme)
	_, serve, _ := strings.Cut(strings.TrimSpace(blocks[0]), "\n")
	script := fmt.Sprintf(`ip link set lo up
		%s &
		until curl -sf -o /dev/null 127.0.0.1:8848/nacos/v1/console/health/readiness; do sleep 0.1; done
		%s
		kill $!; wait $!`, serve, blocks[1])
	home := t.TempDir()
	out := run(t, home, "timeout", fmt.Sprint(harness.Patience.Seconds()), "env", "-i", "HOME="+home, "PATH="+bin+":/usr/sbin:/usr/bin:/sbin:/bin",
		"unshare", "--net", "--pid", "--kill-child", "bash", "-eo", "pipefail", "-c", script)
	for _, part := range []string{"Instances: 1 registered", "127.0.0.1:8080", "cart.yaml created", "\nlimit: 10\n"} {
		require.Contains(t, out, part)
	}
	require.DirExists(t, filepath.Join(home, "rollcall-data"))
}

func TestTheREADMEFromAClone(t *testing.T) {
	t.Parallel()
	clone, bin := filepath.Join(t.TempDir(), "rollcall"), t.TempDir()
	run(t, "", cloneLine(clone)...)
	readme := filepath.Join(t.TempDir(), "README.md")
	write(t, readme, read(t, filepath.Join(clone, "README.md")))
	install, _, _ := strings.Cut(shellBlocks(t, readme)[0], "\n")
	run(t, clone, "env", "GOBIN="+bin, "sh", "-ec", install)
	require.NoError(t, os.RemoveAll(clone))
	runFirstExample(t, readme, bin)
}

func TestTheREADMEFromAReleaseArchive(t *testing.T) {
	t.Parallel()
	dir := released(t)
	binary, err := elf.Open(filepath.Join(dir, "rollcall"))
	require.NoError(t, err)
	defer binary.Close()
	require.False(t, slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }), "it is not static")
	require.Regexp(t, `^rollcall v\d`, run(t, dir, "./rollcall", "version"))
	require.Contains(t, read(t, filepath.Join(dir, "THIRD-PARTY-LICENSES")), "Mozilla Public License")
	runFirstExample(t, filepath.Join(dir, "README.md"), dir)
}

func TestTheREADMEsCluster(t *testing.T) {
	t.Parallel()
	blocks := shellBlocks(t, harness.Path("README.md"))
	block := blocks[slices.IndexFunc(blocks, func(b string) bool { return strings.Contains(b, "--peers") })]
	secret := rand.Text() + rand.Text()
	var all []*container
	for _, name := range []string{"a", "b", "c"} {
		c := newContainer(t, name)
		for line := range strings.Lines(strings.ReplaceAll(block, "...", secret)) {
			if variable, ok := strings.CutPrefix(strings.TrimSpace(line), "export "); ok {
				c.env = append(c.env, variable)
			} else {
				c.args = strings.Fields(line)[1:]
			}
		}
		all = append(all, c)
	}
	startAll(all...)
	all[0].awaitMembers(secret, 3)
}

func TestChinesePagesHaveTheSameCommandsAndLinks(t *testing.T) {
	// linkedPages leaves out the first link, which leads to the other language, and takes a translation for its original.
	linkedPages := func(page string) (pages []string) {
		for _, link := range links(read(t, harness.Path(page)))[1:] {
			path, _, _ := strings.Cut(link, "#")
			pages = append(pages, strings.Replace(filepath.Join(filepath.Dir(page), path), "/zh-CN", "", 1))
		}
		return pages
	}
	for english, chinese := range map[string]string{
		"README.md":               "README.zh-CN.md",
		"docs/getting-started.md": "docs/zh-CN/getting-started.md",
		"docs/migration.md":       "docs/zh-CN/migration.md",
		"docs/cluster.md":         "docs/zh-CN/cluster.md",
	} {
		assert.Equal(t, shellBlocks(t, harness.Path(english)), shellBlocks(t, harness.Path(chinese)), chinese)
		assert.ElementsMatch(t, linkedPages(english), linkedPages(chinese), chinese)
	}
}

// The suite test/spring runs the example itself.
func TestGettingStartedQuotesTheExample(t *testing.T) {
	settings := read(t, harness.Path("examples/spring-cloud/provider/src/main/resources/application.yaml"))
	for _, page := range []string{"docs/getting-started.md", "docs/zh-CN/getting-started.md"} {
		quoted := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(read(t, harness.Path(page)))
		require.NotNil(t, quoted, page)
		assert.Contains(t, settings, quoted[1], page)
	}
}

func links(page string) (targets []string) {
	for _, match := range regexp.MustCompile(`\]\(([^):\s]+)\)`).FindAllStringSubmatch(page, -1) {
		targets = append(targets, match[1])
	}
	return targets
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for name := range strings.FieldsSeq(run(t, harness.Path(), "git", "ls-files", "*.md")) {
		for _, link := range links(read(t, harness.Path(name))) {
			path, anchor, _ := strings.Cut(link, "#")
			target := harness.Path(name)
			if path != "" {
				target = filepath.Join(filepath.Dir(target), path)
			}
			if _, err := os.Stat(target); !assert.NoError(t, err, name) || anchor == "" {
				continue
			}
			var anchors []string
			for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(read(t, target), -1) {
				plain := regexp.MustCompile(`[^\pL\pN _-]`).ReplaceAllString(strings.ToLower(heading[1]), "")
				anchors = append(anchors, strings.ReplaceAll(plain, " ", "-"))
			}
			assert.Contains(t, anchors, anchor, "%s links to %s", name, link)
		}
	}
}
