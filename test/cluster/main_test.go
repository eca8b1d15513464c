// Package cluster tests real nodes under real faults: kill -9, full disks,
// partitions and slow links. It needs Linux and root.
package cluster

import (
	"testing"

	"github.com/rollcall-registry/rollcall/test/harness"
)

func TestMain(m *testing.M) { harness.Confined(m, harness.FetchReleased) }
