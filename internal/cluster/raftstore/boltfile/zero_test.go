package boltfile

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestZerosGoExactlyWhereTheyAreAskedWithAndWithoutHoles(t *testing.T) {
	const page, length = 4096, 1<<20 + 4096
	for _, write := range []func(*os.File, int64, int64) error{zero, overwrite} {
		file, err := os.Create(filepath.Join(t.TempDir(), "file"))
		require.NoError(t, err)
		ones := bytes.Repeat([]byte{1}, length+2*page)
		_, err = file.Write(ones)
		require.NoError(t, err)
		require.NoError(t, write(file, page, length))
		require.NoError(t, file.Close())
		got, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		require.True(t, bytes.Equal(slices.Concat(ones[:page], make([]byte, length), ones[:page]), got))
	}
}
