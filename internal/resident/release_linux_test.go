package resident

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func mappedKiB(t *testing.T, path string) (total int) {
	mappings, err := os.ReadFile("/proc/self/smaps")
	require.NoError(t, err)
	for _, mapping := range strings.Split(string(mappings), " "+path+"\n")[1:] {
		_, rest, _ := strings.Cut(mapping, "\nRss:")
		var size int
		_, err := fmt.Sscan(rest, &size)
		require.NoError(t, err)
		total += size
	}
	return total
}

func TestReleasedPagesLeaveAndComeBack(t *testing.T) {
	path, content := filepath.Join(t.TempDir(), "data"), bytes.Repeat([]byte("page"), 1<<18)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	mapped, err := unix.Mmap(int(file.Fd()), 0, len(content), unix.PROT_READ, unix.MAP_SHARED)
	require.NoError(t, err)
	defer func() { require.NoError(t, unix.Munmap(mapped)) }()

	require.True(t, bytes.Equal(content, mapped))
	require.Positive(t, mappedKiB(t, path))
	Release(uintptr(unsafe.Pointer(&mapped[0])), uintptr(len(mapped)))
	require.Zero(t, mappedKiB(t, path))
	require.True(t, bytes.Equal(content, mapped))
}
