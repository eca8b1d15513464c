package cluster

import (
	"bytes"
	"compress/gzip"
	"crypto/md5" //nolint:gosec // It is how Nacos names a config's content.
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	mathrand "math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

func newSecret() string { return rand.Text() + rand.Text() }

// setEnv sets a variable for the next runs of a node. An empty value removes it.
func setEnv(n *harness.Node, name, value string) {
	n.Env = slices.DeleteFunc(slices.Clone(n.Env), func(v string) bool { return strings.HasPrefix(v, name+"=") })
	if value != "" {
		n.Env = append(n.Env, name+"="+value)
	}
}

func backupDir(n *harness.Node) string { return n.DataDir + "-backups" }

func withBackups(n *harness.Node) {
	n.Args = append(n.Args, "--backup-dir", backupDir(n), "--log-level", "debug")
}

// traces are the forms in which a secret could stand in a file: as it is, in base64 at any offset, or as a hash.
func traces(secret string) []string {
	all := []string{secret, fmt.Sprintf("%x", md5.Sum([]byte(secret))), fmt.Sprintf("%x", sha256.Sum256([]byte(secret)))} //nolint:gosec // See the import.
	for offset := range 3 {
		all = append(all, base64.StdEncoding.EncodeToString([]byte(secret[offset:][:18])))
	}
	return all
}

// filesBelow returns what the files hold, and for a backup what zcat shows.
func filesBelow(t *testing.T, dirs ...string) map[string][]byte {
	files := map[string][]byte{}
	for _, dir := range dirs {
		require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[path], err = os.ReadFile(path)
			}
			if unpacked, err := gzip.NewReader(bytes.NewReader(files[path])); err == nil {
				files[path], _ = io.ReadAll(unpacked)
			}
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return err
		}))
	}
	return files
}

// search fails for each file and log of the nodes that has a trace of a secret.
func search(t *testing.T, c harness.Cluster, secrets []string, moreDirs ...string) (err error) {
	files := filesBelow(t, moreDirs...)
	for _, n := range c {
		maps.Copy(files, filesBelow(t, n.DataDir, backupDir(n)))
		files["the log of "+n.IP] = []byte(n.Log.String())
	}
	for path, content := range files {
		for i, secret := range secrets {
			if slices.ContainsFunc(traces(secret), func(trace string) bool { return bytes.Contains(content, []byte(trace)) }) {
				err = errors.Join(err, fmt.Errorf("%s has secret %d", path, i))
			}
		}
	}
	return err
}

// run repeats a command until it works, since a busy machine can cause an election at any time.
func run(t *testing.T, n *harness.Node, stdin string, args ...string) (out string) {
	t.Helper()
	harness.Eventually(t, "rollcall "+strings.Join(args, " "), func() error {
		cmd := n.Command(args...)
		cmd.Stdin = strings.NewReader(stdin)
		text, err := cmd.CombinedOutput()
		if out = string(text); err != nil {
			return fmt.Errorf("%w: %s", err, text)
		}
		return nil
	})
	return out
}

// putSecret returns the number of the version.
func putSecret(t *testing.T, n *harness.Node, dataID, content string) string {
	t.Helper()
	out := run(t, n, content, "config", "put", dataID, "--secret")
	number := regexp.MustCompile(`version (\d+)`).FindStringSubmatch(out)
	require.NotNil(t, number, out)
	return number[1]
}

// storeBesideConfigs leaves secrets in an API key, a change request and the audit log, and returns them.
func storeBesideConfigs(t *testing.T, n *harness.Node, namespace string) []string {
	var key struct{ Password string }
	require.NoError(t, json.Unmarshal([]byte(run(t, n, "", "key", "create", namespace, "--role", "readers", "--json")), &key))
	requested, sought := newSecret(), newSecret()
	harness.Eventually(t, "a change request", func() error {
		n.TryRun("namespace", "create", namespace) // An earlier try may have done either.
		n.TryRun("namespace", "protect", namespace)
		put := n.Command("config", "put", "db", "-n", namespace, "-m", "a new password")
		put.Stdin = strings.NewReader(requested)
		if out, err := put.CombinedOutput(); !strings.Contains(string(out), "requested change") {
			return errors.Join(err, errors.New(string(out)))
		}
		return nil
	})
	query := url.Values{"search": {"blur"}, "dataId": {""}, "group": {""}, "config_detail": {sought}, "pageNo": {"1"}, "pageSize": {"1"}}
	harness.Eventually(t, "a search", func() error { _, err := call(n, http.MethodGet, "/nacos/v1/cs/configs", query); return err })
	return []string{key.Password, requested, sought}
}

// inTurn restarts the nodes one at a time, each with the given variables.
func inTurn(t *testing.T, c harness.Cluster, variables map[string]string) {
	for _, n := range c {
		run(t, n, "", "cluster", "can-stop")
		n.Stop()
		for name, value := range variables {
			setEnv(n, name, value)
		}
		n.Start()
		awaitWell(t, c)
	}
}

func requireRefused(t *testing.T, n *harness.Node, key, words string) {
	t.Helper()
	before, env := filesBelow(t, n.DataDir), n.Env
	setEnv(n, "ROLLCALL_DATA_KEY", key)
	n.Launch()
	require.Equal(t, 1, n.Wait())
	harness.Eventually(t, "the reason in the log", func() error {
		if !strings.Contains(n.Log.String(), words) {
			return errors.New(n.Log.String())
		}
		return nil
	})
	require.True(t, maps.EqualFunc(before, filesBelow(t, n.DataDir), bytes.Equal), "the files have changed")
	n.Env = env
}

func TestNoFileOfASealedClusterRevealsASecret(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.WithAuth(), harness.WithArgs("--shed-time", "0s"), withBackups)
	early, changed, leaked, last, metadata, key := newSecret(), newSecret(), newSecret(), newSecret(), newSecret(), newSecret()
	putSecret(t, c[0], "db", early)
	publish(t, c[1], "plain", early)
	beside := storeBesideConfigs(t, c[1], "before")
	provider := harness.NewProvider(t)
	register := func() {
		form := url.Values{"serviceName": {"orders"}, "ip": {provider.IP}, "port": {strconv.Itoa(provider.Port)}, "metadata": {`{"user.password":"` + metadata + `"}`}}
		harness.Eventually(t, "a registration", func() error { _, err := call(c[0], http.MethodPost, "/nacos/v1/ns/instance", form); return err })
	}
	register()
	// The search must be able to fail: without a key each kind of file has a secret.
	awaitConfig(t, c[0], "plain", early)
	run(t, c[0], "", "backup", filepath.Join(backupDir(c[0]), "rollcall-"+awaitWell(t, c).Cluster+"-20000101T000000Z.backup"), "--overwrite")
	harness.Eventually(t, "the secrets to be in the files", func() error {
		found := fmt.Sprint(search(t, c[:1], []string{early, metadata}))
		for _, name := range []string{"raft.db", "state.db", "instances.journal", ".backup"} {
			if !strings.Contains(found, name) {
				return errors.New(found)
			}
		}
		return nil
	})

	stop := keepWriting(t, c)
	inTurn(t, c, map[string]string{"ROLLCALL_DATA_KEY": key})
	register()
	beside = append(beside, storeBesideConfigs(t, c[2], "after")...)
	putSecret(t, c[1], "db", changed)
	version := putSecret(t, c[2], "db", leaked)
	putSecret(t, c[0], "db", last)
	run(t, c[1], "", "config", "purge", "db", version)
	saved := t.TempDir()
	backup := filepath.Join(saved, "first.backup")
	run(t, c[2], "", "backup", backup, "--overwrite")
	secrets := slices.Concat([]string{early, changed, leaked, last, metadata, key, harness.AdminPassword}, beside)
	harness.Eventually(t, "no file to have a secret", func() error { return search(t, c, secrets, saved) })

	// The key and the cluster secret change while the writes go on.
	nextKey, nextSecret := newSecret(), newSecret()
	_, oldSecret, _ := strings.Cut(c[0].Env[slices.IndexFunc(c[0].Env, func(v string) bool { return strings.HasPrefix(v, "ROLLCALL_CLUSTER_SECRET=") })], "=")
	inTurn(t, c, map[string]string{
		"ROLLCALL_DATA_KEY": nextKey, "ROLLCALL_OLD_DATA_KEY": key, "ROLLCALL_CLUSTER_SECRET": nextSecret, "ROLLCALL_OLD_CLUSTER_SECRET": oldSecret,
	})
	inTurn(t, c, map[string]string{"ROLLCALL_OLD_DATA_KEY": "", "ROLLCALL_OLD_CLUSTER_SECRET": ""})
	acknowledged := stop()
	require.NotEmpty(t, acknowledged)
	for i, dataID := range acknowledged {
		awaitConfig(t, c[i%len(c)], dataID, contentOf(dataID))
	}
	awaitCheck(t, c[0])
	c.Kill()
	require.NoError(t, search(t, c, append(secrets, nextKey, nextSecret, oldSecret), saved))
	requireRefused(t, c[0], "", "none was given: set ROLLCALL_DATA_KEY")
	requireRefused(t, c[0], key, "ROLLCALL_DATA_KEY is another")

	restored := harness.NewNode(t, harness.WithAuth())
	for _, wrong := range []string{"", nextKey} {
		setEnv(restored, "ROLLCALL_DATA_KEY", wrong)
		result := restored.TryRun("restore", backup, "--data-dir", restored.DataDir)
		require.Equal(t, 1, result.Code)
		require.Contains(t, result.Stderr, "it is sealed with the data key")
		require.NoDirExists(t, restored.DataDir)
	}
	setEnv(restored, "ROLLCALL_DATA_KEY", key)
	restored.Run("restore", backup, "--data-dir", restored.DataDir)
	restored.Start()
	awaitConfig(t, restored, "db", last)
	require.NoError(t, search(t, harness.Cluster{restored}, secrets))
}

func TestAPurgedSecretLeavesTheFilesWithoutAKeyAlsoOfANodeThatWasDown(t *testing.T) {
	t.Parallel()
	c, leaked, next := harness.StartCluster(t, 3), newSecret(), newSecret()
	version := putSecret(t, c[0], "db", leaked)
	putSecret(t, c[1], "db", next)
	awaitConfig(t, c[2], "db", next)
	c[2].Kill()
	require.Error(t, search(t, c[2:], []string{leaked}))
	require.Contains(t, run(t, c[0], "", "config", "purge", "db", version), c[2].Addr(), "the node that has yet to do it is named")
	c[1].Restart()
	c[2].Start()
	harness.Eventually(t, "no file to have the secret", func() error { return search(t, c, []string{leaked}) })
	awaitCheck(t, c[0])
	awaitConfig(t, c[2], "db", next)
}

func TestDataOfTheReleaseIsSealedThoughTheNodeIsKilledMeanwhile(t *testing.T) {
	t.Parallel()
	n, secret := harness.StartNode(t, func(n *harness.Node) { n.Binary = harness.Released(t) }), newSecret()
	content := func(i int) string { return strings.Repeat(secret+strconv.Itoa(i), 5000) }
	const configs = 40
	for i := range configs {
		publish(t, n, strconv.Itoa(i), content(i))
	}
	n.Kill()
	requireWhole := func(n *harness.Node) {
		n.Start()
		for i := range configs {
			awaitConfig(t, n, strconv.Itoa(i), content(i))
		}
		awaitCheck(t, n)
		require.NotContains(t, n.Log.String(), "is damaged")
	}
	keyless := harness.NewNode(t)
	require.NoError(t, os.CopyFS(keyless.DataDir, os.DirFS(n.DataDir)))
	requireWhole(keyless)

	keyFile := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(keyFile, []byte(newSecret()+"\r\n"), 0o600))
	n.Binary = ""
	setEnv(n, "ROLLCALL_DATA_KEY_FILE", keyFile)
	// Each run gets a little further than the last, until one has sealed all.
	for lifetime := 20 * time.Millisecond; ; lifetime += time.Duration(mathrand.Int64N(int64(lifetime / 3))) {
		n.Launch()
		time.Sleep(lifetime)
		n.Kill()
		if _, err := os.Stat(filepath.Join(n.DataDir, "key-id")); err == nil {
			break
		}
		require.Less(t, lifetime, harness.Patience)
	}
	requireWhole(n)
	require.NoError(t, search(t, harness.Cluster{n}, []string{secret}))
}

func TestAServerThatOthersReachSaysThatItHasNoKey(t *testing.T) {
	t.Parallel()
	reached, local := harness.StartNode(t, newLab(t).host), harness.StartNode(t)
	warns := func(n *harness.Node, want bool) {
		overview, err := call(n, http.MethodGet, "/", nil)
		require.NoError(t, err)
		require.Contains(t, overview, `id="overview"`)
		for _, text := range []string{overview, n.Run("doctor"), n.Run("cluster", "status", "--check")} {
			require.Equal(t, want, strings.Contains(text, "stored unencrypted"), text)
		}
	}
	warns(local, false)
	warns(reached, true)
	setEnv(reached, "ROLLCALL_DATA_KEY", newSecret())
	reached.Restart()
	warns(reached, false)
}
