//go:build !long

package cluster

import "time"

// How long and how often the scenarios run. The tag "long" has the full sizes.
const (
	watchTime    = 5 * time.Second
	badLinkTime  = 35 * time.Second // Past the 30 s after which a silent instance goes.
	fullRestarts = 2
	faultRounds  = 7
)
