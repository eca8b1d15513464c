//go:build !linux

package boltfile

import (
	"errors"
	"os"
)

func punchHole(*os.File, int64, int64) error { return errors.ErrUnsupported }

func uncache(*os.File) {}
