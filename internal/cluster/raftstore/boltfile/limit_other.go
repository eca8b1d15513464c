//go:build !linux

package boltfile

import "math"

func addressLimit() uint64 { return math.MaxUint64 }
