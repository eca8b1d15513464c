package cluster

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

var (
	precious = strings.Repeat("timeout: 3000\n", 300)
	// preciousInTheLog is a part of the entry that publishes it.
	preciousInTheLog = base64.StdEncoding.EncodeToString([]byte(precious))[:200]
)

// overwrite changes a file in place, wherever it has text.
func overwrite(t *testing.T, n *harness.Node, name, text string, with func(at int) (offset int, data []byte)) {
	path := filepath.Join(n.DataDir, name)
	var raw []byte
	harness.Eventually(t, name+" to have the text", func() (err error) {
		if raw, err = os.ReadFile(path); err == nil && !bytes.Contains(raw, []byte(text)) {
			err = errors.New("not yet")
		}
		return err
	})
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer func() { require.NoError(t, file.Close()) }()
	for from := 0; bytes.Contains(raw[from:], []byte(text)); from += len(text) {
		from += bytes.Index(raw[from:], []byte(text))
		offset, data := with(from)
		_, err := file.WriteAt(data, int64(offset))
		require.NoError(t, err)
	}
}

func flipBit(t *testing.T, n *harness.Node, name, text string) {
	overwrite(t, n, name, text, func(at int) (int, []byte) { return at + 5, []byte{text[5] ^ 1} })
}

func zeroPage(t *testing.T, n *harness.Node, name, text string) {
	overwrite(t, n, name, text, func(at int) (int, []byte) { return at &^ 4095, make([]byte, 4096) })
}

// cutInHalf goes by the pages in use, since a file may be longer than those.
func cutInHalf(t *testing.T, n *harness.Node, name, _ string) {
	path := filepath.Join(n.DataDir, name)
	raw, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.Truncate(path, min(3*4096, int64(len(bytes.TrimRight(raw, "\x00"))/2))))
}

func awaitCheck(t *testing.T, n *harness.Node) {
	harness.Eventually(t, "the check to pass", func() error {
		if result := n.TryRun("cluster", "status", "--check"); result.Code != 0 {
			return errors.New(result.Stdout + result.Stderr)
		}
		return nil
	})
}

// awaitPrecious fails at the first answer that is wrong, a 404 included.
func awaitPrecious(t *testing.T, n *harness.Node) {
	harness.Eventually(t, "the config on "+n.IP, func() error {
		require.True(t, n.Running(), "the node has exited")
		var err error
		for _, path := range []string{"/nacos/v1/cs/configs", "/api/v1/config"} {
			code, body, callErr := n.Do(http.MethodGet, path, url.Values{"dataId": {"precious"}, "group": {harness.Group}})
			if callErr != nil || code == http.StatusServiceUnavailable {
				err = fmt.Errorf("status %d: %s: %w", code, body, callErr)
				continue
			}
			require.Equal(t, http.StatusOK, code, body)
			require.Equal(t, 300, strings.Count(body, "timeout: 3000"))
		}
		return err
	})
}

func TestADamagedNodeRepairsItselfAndSaysSo(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]struct {
		do         func(t *testing.T, n *harness.Node, name, text string)
		file, text string
	}{
		"a value": {flipBit, "state.db", precious}, "a key": {flipBit, "state.db", "DEFAULT_GROUP/precious/"},
		"a page of the state": {zeroPage, "state.db", "DEFAULT_GROUP/precious/"}, "half the state": {cutInHalf, "state.db", ""},
		"an entry": {flipBit, "raft.db", preciousInTheLog}, "a page of the log": {zeroPage, "raft.db", preciousInTheLog},
		"half the log": {cutInHalf, "raft.db", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t, 3)
			n := c[0]
			publish(t, n, "precious", precious)
			n.Stop()
			harm.do(t, n, harm.file, harm.text)
			n.Launch()
			awaitPrecious(t, n)
			awaitWell(t, c)
			awaitCheck(t, c[1])
			require.Contains(t, n.Log.String(), harm.file+" is damaged")
			require.Contains(t, c[1].Run("timeline", "--kind", "damage"), harm.file+" is damaged")
			require.Contains(t, c[1].Run("cluster", "status"), "repaired: on "+n.Addr())
			require.FileExists(t, filepath.Join(n.DataDir, "damaged", harm.file))
			found, err := metrics(n, "rollcall_store_last_damage_timestamp_seconds", "rollcall_store_damaged")
			require.NoError(t, err)
			require.True(t, found[0] > 0 && found[1] == 0, found)
		})
	}
}

func TestChecksAndBackupsReadWhatIsOnTheDisk(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	backup := filepath.Join(t.TempDir(), "backup")
	for _, step := range []struct {
		file, text, want string
		command          []string
	}{
		{"state.db", precious, "state.db is damaged", []string{"cluster", "status", "--check"}},
		{"state.db", precious, "of 3 nodes are damaged", []string{"doctor", "--timeout", "1m"}},
		{"state.db", precious, "state.db is damaged", []string{"backup", backup}},
		{"raft.db", preciousInTheLog, "raft.db is damaged", []string{"cluster", "status", "--check"}},
	} {
		var result harness.Result
		for try := 0; !strings.Contains(result.Stdout+result.Stderr, step.want); try++ {
			require.Less(t, try, 3, "%v: %+v", step.command, result) // The scrub may come first, but not each time.
			require.NoError(t, os.RemoveAll(backup))
			n := leaderOf(t, c)
			publish(t, n, "precious", precious)
			flipBit(t, n, step.file, step.text)
			result = n.TryRun(step.command...)
			awaitPrecious(t, n)
		}
		require.NotZero(t, result.Code)
		require.NoFileExists(t, backup)
	}
	awaitWell(t, c)
	awaitCheck(t, c[0])
}

func TestALoneNodeNamesTheWayBack(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t)
	publish(t, n, "precious", precious)
	n.Stop()
	cutInHalf(t, n, "raft.db", "")
	n.Launch()
	require.Equal(t, 1, n.Wait())
	require.Regexp(t, "raft.db is damaged: it is cut short.*rollcall cluster recover --data-dir", n.Log.String())
	n.Run("cluster", "recover", "--data-dir", n.DataDir)
	n.Start()
	awaitPrecious(t, n)

	n.Stop()
	flipBit(t, n, "state.db", precious)
	n.Launch()
	require.Equal(t, 1, n.Wait())
	require.Regexp(t, "state.db is damaged: .*rollcall restore", n.Log.String())
}

func TestNodesThatAllLostTheirLogsFoundNoEmptyCluster(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	publish(t, c[0], "precious", precious)
	for _, n := range c {
		awaitPrecious(t, n)
	}
	for _, n := range c {
		n.Stop()
		cutInHalf(t, n, "raft.db", "")
	}
	for _, n := range c {
		n.Launch()
	}
	harness.Eventually(t, "the way back", func() error {
		if !strings.Contains(c[0].Log.String(), "rollcall cluster recover") {
			return errors.New("not in the log")
		}
		return nil
	})
	require.Error(t, c[0].Ready())
	c[0].Stop()
	c[0].Run("cluster", "recover", "--data-dir", c[0].DataDir)
	c[0].Start()
	awaitWell(t, c)
	awaitPrecious(t, c[2])
}
