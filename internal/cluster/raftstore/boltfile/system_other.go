//go:build !linux

package boltfile

import (
	"errors"
	"math"
	"os"
)

func punchHole(*os.File, int64, int64) error { return errors.ErrUnsupported }

func uncache(*os.File) {}

func addressLimit() uint64 { return math.MaxUint64 }
