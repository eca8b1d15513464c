//go:build long

package cluster

import "time"

const (
	watchTime    = 4 * time.Minute
	badLinkTime  = 2 * time.Minute
	fullRestarts = 10
	faultRounds  = 56
)
