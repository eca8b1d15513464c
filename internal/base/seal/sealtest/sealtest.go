// Package sealtest has data keys for tests, and a search for what they should have hidden.
package sealtest

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
)

// Key is the data key of that name, or none for no name.
func Key(name string) string { return strings.Repeat(name, 32) }

// Keys returns the keys of those names.
func Keys(t testing.TB, current, old string) seal.Keys {
	t.Helper()
	keys, err := seal.NewKeys(Key(current), Key(old))
	require.NoError(t, err)
	return keys
}

// Files returns the content of each file below dir.
func Files(t testing.TB, dir string) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path], err = os.ReadFile(path)
		}
		if errors.Is(err, fs.ErrNotExist) { // A node that runs has renamed it.
			return nil
		}
		return err
	}))
	return files
}

// Holding names the files below dir that have text in them.
func Holding(t testing.TB, dir, text string) (names []string) {
	t.Helper()
	for path, content := range Files(t, dir) {
		if bytes.Contains(content, []byte(text)) {
			names = append(names, filepath.Base(path))
		}
	}
	return names
}
