package cluster

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// tightDisk puts the node's data on a file system of its own. free tells how many MiB are left.
func tightDisk(t *testing.T, n *harness.Node, mib int) (free func() int) {
	dir := t.TempDir()
	require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dm", mib)))
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	n.DataDir = filepath.Join(dir, "data")
	return func() int {
		var stat syscall.Statfs_t
		require.NoError(t, syscall.Statfs(dir, &stat))
		return int(stat.Bavail) * int(stat.Bsize) >> 20
	}
}

func TestDataThatFillsMostOfTheDiskIsSentBackedUpAndFreed(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	var frees []func() int
	for _, n := range c {
		frees = append(frees, tightDisk(t, n, 150))
	}
	c.Start()
	content, names := strings.Repeat("x", 512<<10), numbered("large", 150)
	for _, name := range names[:100] {
		publish(t, c[0], name, content)
	}
	late := c[2]
	late.Stop()
	for _, name := range names[100:] {
		publish(t, c[0], name, content)
	}
	for _, free := range frees[:2] {
		require.Less(t, free(), 75, "a second copy would fit")
	}
	c[0].Run("backup", filepath.Join(t.TempDir(), "backup"))
	late.Start()
	awaitConfig(t, late, names[149], content)
	late.Stop()
	require.NoError(t, os.RemoveAll(late.DataDir))
	late.Start()
	awaitWell(t, c)
	awaitConfig(t, late, names[0], content)
	require.False(t, slices.ContainsFunc(c, func(n *harness.Node) bool { return strings.Contains(n.Log.String(), "no space left") }))

	for _, name := range names {
		harness.Eventually(t, "a deletion", func() error {
			_, err := call(c[0], http.MethodDelete, "/nacos/v1/cs/configs", url.Values{"dataId": {name}, "group": {harness.Group}})
			return err
		})
	}
	require.Regexp(t, `would erase 3\d\d versions of 150 configs, 7\d MiB`, c[0].Run("config", "purge", "--deleted", "--dry-run"))
	c[0].Run("config", "purge", "--deleted")
	for _, free := range frees {
		awaitFree(t, free, 90)
	}
	awaitCheck(t, c[0])
	require.NotContains(t, c[0].Run("timeline", "--kind", "damage"), "state.db")
}

func awaitFree(t *testing.T, free func() int, mib int) {
	harness.Eventually(t, "free space", func() error {
		if free() < mib {
			return fmt.Errorf("%d MiB are free", free())
		}
		return nil
	})
}

func TestSpaceIsHadBackOnADiskThatRefusesWrites(t *testing.T) {
	t.Parallel()
	n := harness.NewNode(t)
	free := tightDisk(t, n, 64)
	n.Start()
	content := strings.Repeat("x", 512<<10)
	var err error
	for i := 0; err == nil; i++ {
		err = n.Publish("large"+strconv.Itoa(i%2), content+strconv.Itoa(i))
	}
	require.ErrorContains(t, err, "the disk is full")
	n.Stop() // So that the state file has all.
	require.GreaterOrEqual(t, free(), 4, "the reserve went to writes that had been admitted")
	filler := make([]byte, (free()-4)<<20)
	require.NoError(t, os.WriteFile(filepath.Join(n.DataDir, "..", "filler"), filler, 0o600))
	n.Start()
	require.ErrorContains(t, n.Publish("small", "1"), "the disk is full")

	n.Run("config", "delete", "large0")
	n.Run("config", "purge", "large0")
	awaitFree(t, free, 8) // Saving a purge takes room before it gives any.
	n.Run("config", "purge", "large1")
	awaitFree(t, free, 15)
	publish(t, n, "small", "1")
	got, err := n.Config("large1")
	require.NoError(t, err)
	require.True(t, strings.HasPrefix(got, content))
	require.Contains(t, n.Run("timeline"), "purged")
}
