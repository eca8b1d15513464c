package deploy

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// A container stands in for one of the image, since no engine runs in CI: the
// released binary alone in a root directory, with the Dockerfile's user and
// variables. A loopback address of its own takes the place of 0.0.0.0.
type container struct {
	*harness.Process
	t              *testing.T
	name, ip, root string
	env, args      []string
	log            *harness.Log
}

// instruction returns the arguments of the Dockerfile's last line of a kind.
func instruction(t *testing.T, kind string) string {
	lines := regexp.MustCompile(`(?m)^`+kind+` (.*)`).FindAllStringSubmatch(read(t, harness.Path("Dockerfile")), -1)
	require.NotEmpty(t, lines, kind)
	return lines[len(lines)-1][1]
}

// execForm returns the JSON list that ends an instruction.
func execForm(t *testing.T, kind string) (line []string) {
	_, list, _ := strings.Cut(instruction(t, kind), "[")
	require.NoError(t, json.Unmarshal([]byte("["+list), &line))
	return line
}

func newContainer(t *testing.T, name string) *container {
	c := &container{
		t: t, name: name, ip: harness.IP(), root: filepath.Join(t.TempDir(), "root"), log: harness.NewLog(t, name),
		env: strings.Fields(instruction(t, "ENV")), args: execForm(t, "CMD"),
	}
	volumes := "var/lib/rollcall var/lib/rollcall-backups"
	run(t, "", "sh", "-ec", `umask 022; mkdir -p "$0/usr/bin"; cd "$0"; cp "$1" usr/bin; mkdir -p $2; chown "$3" $2`,
		c.root, filepath.Join(released(t), "rollcall"), volumes, instruction(t, "USER"))
	return c
}

// command runs the entry point inside the container.
func (c *container) command(env []string, args ...string) *exec.Cmd {
	line := slices.Concat([]string{"--userspec=" + instruction(c.t, "USER"), c.root}, execForm(c.t, "ENTRYPOINT"), args)
	env = slices.Concat(c.env, env, []string{"ROLLCALL_SERVER=0.0.0.0:8848"})
	for _, words := range [][]string{line, env} {
		for i := range words {
			words[i] = strings.ReplaceAll(words[i], "0.0.0.0", c.ip)
		}
	}
	cmd := exec.Command("chroot", line...)
	cmd.Env = env
	return cmd
}

// startAll lets the containers find each other by name, and starts those that do not run.
func startAll(all ...*container) {
	var hosts strings.Builder
	for _, c := range all {
		fmt.Fprintln(&hosts, c.ip, c.name)
	}
	for _, c := range all {
		write(c.t, filepath.Join(c.root, "etc/hosts"), hosts.String())
		write(c.t, filepath.Join(c.root, "etc/nsswitch.conf"), "hosts: files\n")
		if c.Process == nil || !c.Running() {
			c.Process = harness.StartProcess(c.t, c.command(nil, c.args...), c.log)
		}
	}
}

// await repeats a command as the administrator until it succeeds, and returns its output.
func (c *container) await(password, input string, args ...string) (out string) {
	c.t.Helper()
	harness.Eventually(c.t, fmt.Sprint(args, " in ", c.name), func() error {
		var stderr strings.Builder
		cmd := c.command([]string{"ROLLCALL_USERNAME=nacos", "ROLLCALL_PASSWORD=" + password}, args...)
		cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
		printed, err := cmd.Output()
		if out = string(printed); err != nil {
			return fmt.Errorf("%w: %s%s", err, out, &stderr)
		}
		return nil
	})
	return out
}

func (c *container) awaitMembers(password string, voters int) {
	c.t.Helper()
	harness.Eventually(c.t, "the voters", func() error {
		status := c.await(password, "", "cluster", "status", "--check", "--json")
		if strings.Count(status, `"role":"voter"`) != voters-1 || strings.Contains(status, "non-voter") {
			return fmt.Errorf("the status is %s", status)
		}
		return nil
	})
}

func (c *container) awaitBackup() {
	harness.Eventually(c.t, "a scheduled backup", func() error {
		if files, _ := filepath.Glob(filepath.Join(c.root, "var/lib/rollcall-backups/*.backup")); len(files) == 0 {
			return os.ErrNotExist
		}
		return nil
	})
}

func TestTheImagesCommandAndHealthCheck(t *testing.T) {
	t.Parallel()
	require.NotRegexp(t, `^(0|root)\b`, instruction(t, "USER"))
	c := newContainer(t, "alone")
	check := execForm(t, "HEALTHCHECK")[1:]
	require.Error(t, c.command(nil, check...).Run())
	startAll(c)
	c.await("", "", check...)
	require.Zero(t, c.Terminate())
}

func TestTheImageKnowsTimeZones(t *testing.T) {
	t.Parallel()
	c := newContainer(t, "east")
	c.env = append(c.env, "TZ=Asia/Shanghai")
	startAll(c)
	c.await("", "", "doctor", "--only-ready")
	require.Contains(t, c.log.String(), "+08:00")
}
