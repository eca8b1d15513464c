package backup

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
)

// partialSuffix ends the name of a file that Save is still writing.
const partialSuffix = ".partial"

// Save gives path what write produces, once that is on disk and has been read
// back as a sound backup. Until then path is untouched. Only its owner can read it.
func Save(ctx context.Context, path string, write func(io.Writer) error) (m Manifest, err error) {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*"+partialSuffix)
	if err != nil {
		return Manifest{}, err
	}
	defer os.Remove(file.Name())
	if err = write(file); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err == nil {
		m, err = Verify(ctx, file)
	}
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return Manifest{}, err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return Manifest{}, err
	}
	return m, raftstore.SyncDir(filepath.Dir(path))
}
