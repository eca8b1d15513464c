package features_test

import (
	"bytes"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

var aesPlugin = flag.String("aes-plugin", "", "the class path of Nacos's AES plug-in and of commons-codec, in place of java/AesCipher.java")

func TestEveryPathAgreesWithTheSDKsEncryptionPlugin(t *testing.T) {
	t.Parallel()
	java, node, dir := startJVM(t), harness.StartNode(t), t.TempDir()
	const dataID = "cipher-aes-db.properties"
	plugin := "AesCipher"
	if *aesPlugin != "" {
		plugin = "AesEncryptionPluginService"
	}
	require.Equal(t, []string{plugin}, java.do("cipher", "app"))
	java.do("set", "app", "serverAddr="+node.Addr())
	java.do("listen", "app", dataID)
	everyoneReads := func(text string) {
		t.Helper()
		java.sees("app", text)
		require.Equal(t, []string{text}, java.do("get", "app", dataID))
		overHTTP, err := node.Config(dataID)
		require.NoError(t, err)
		require.Equal(t, text, overHTTP)
		require.Equal(t, text, node.Run("config", "get", dataID))
	}
	file := filepath.Join(dir, dataID)
	save := func(text string) { require.NoError(t, os.WriteFile(file, []byte(text), 0o600)) }

	java.await([]string{"true"}, "publish", "app", dataID, "password=hush-sdk")
	everyoneReads("password=hush-sdk")
	publish(t, node, dataID, "password=hush-http")
	everyoneReads("password=hush-http")
	archive := filepath.Join(t.TempDir(), "configs.zip")
	node.Run("config", "export", archive)
	save("password=hush-put")
	node.Run("config", "put", dataID, file)
	everyoneReads("password=hush-put")
	node.Run("config", "restore", dataID, "1")
	everyoneReads("password=hush-sdk")
	node.Run("config", "import", archive, "--policy", "overwrite")
	everyoneReads("password=hush-http")
	save("password=hush-release")
	node.Run("config", "apply", dir)
	everyoneReads("password=hush-release")
	node.Run("config", "apply", dir, "--check")
	node.Run("config", "status", dataID, "--wait", harness.Patience.String())

	moved := harness.StartNode(t)
	moved.Run("migrate", "--from", node.URL())
	java.do("set", "moved", "serverAddr="+moved.Addr())
	java.await([]string{"password=hush-release"}, "get", "moved", dataID)

	for _, n := range []*harness.Node{node, moved} {
		n.Stop()
		require.NoError(t, filepath.WalkDir(n.DataDir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			content, err := os.ReadFile(path)
			require.False(t, bytes.Contains(content, []byte("hush-")), "%s has the text", path)
			return err
		}))
	}
}
