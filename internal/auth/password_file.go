package auth

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
)

// PasswordFile is where in the data directory a generated password is put.
const PasswordFile = "admin-password"

// GeneratedPassword reads the PasswordFile. It is empty if there is none.
func GeneratedPassword(dataDir string, keys seal.Keys) (string, error) {
	text, err := readSealed(filepath.Join(dataDir, PasswordFile), keys)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(text)), err
}

// SealFiles brings the files that hold a password or its hash under the data key, if there is one.
func SealFiles(dataDir string, keys seal.Keys) (err error) {
	for _, name := range []string{PasswordFile, resetFile} {
		path := filepath.Join(dataDir, name)
		stored, failure := os.ReadFile(path) //nolint:gosec // The operator names the directory.
		if failure != nil || keys.ID() == "" || seal.KeyOf(stored) == keys.ID() {
			continue // Whoever reads the file reports why it cannot.
		}
		if text, failure := keys.Open(stored); failure == nil {
			err = errors.Join(err, writeSealed(path, keys, text))
		}
	}
	return err
}

func readSealed(path string, keys seal.Keys) ([]byte, error) {
	stored, err := os.ReadFile(path) //nolint:gosec // The operator names the directory.
	if err != nil {
		return nil, err
	}
	text, err := keys.Open(stored)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

func writeSealed(path string, keys seal.Keys, text []byte) error {
	stored, err := keys.Seal(text)
	if err != nil {
		return err
	}
	return maybe.WriteFile(path, stored, 0o600)
}
