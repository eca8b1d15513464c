package boltfile

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestAMappingLeavesALimitedAddressSpaceToTheHeap(t *testing.T) {
	var before unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_AS, &before))
	limit := unix.Rlimit{Cur: min(before.Cur, 20<<30), Max: before.Max}
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_AS, &limit))
	defer func() { require.NoError(t, unix.Setrlimit(unix.RLIMIT_AS, &before)) }()
	d := open(t, filepath.Join(t.TempDir(), "db"), Options{})
	require.Less(t, uint64(d.mapped), limit.Cur/16)
}
