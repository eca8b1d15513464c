package bench

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
)

// Units of memory are decimal.
const (
	kilobyte = 1e3
	megabyte = 1e6
)

// usage is what some processes have used together.
type usage struct {
	cpu      float64 // Seconds, in user and kernel mode.
	resident float64 // Bytes.
	// anonymous is the part of resident that is not mapped from files, and so cannot be dropped.
	anonymous float64
}

func usageOf(pids []int) (sum usage, err error) {
	for _, pid := range pids {
		if err := sum.add(pid); err != nil {
			return sum, fmt.Errorf("process %d must run on this machine, under Linux: %w", pid, err)
		}
	}
	return sum, nil
}

func (u *usage) add(pid int) error {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return err
	}
	stat, errStat := process.Stat()
	status, errStatus := process.NewStatus()
	u.cpu += stat.CPUTime()
	u.resident += float64(status.VmRSS)
	u.anonymous += float64(status.RssAnon)
	return cmp.Or(errStat, errStatus)
}

// A cost is what a phase took.
type cost struct {
	seconds     float64
	cpu, ownCPU float64   // Seconds of the server and of this process.
	resident    []float64 // The server's, ten times a second. It has at least two samples.
	anonymous   float64   // The most.
}

func (c cost) peak() float64 { return slices.Max(c.resident) }

// meter runs a phase and returns its cost.
func (t *trial) meter(phase func()) (c cost) {
	var failed sync.Once
	var now usage // If a process ends, its last sample stands.
	sample := func() usage {
		if latest, err := usageOf(t.target.PIDs); err == nil {
			now = latest
		} else {
			failed.Do(func() { t.note(err) })
		}
		c.resident = append(c.resident, now.resident)
		c.anonymous = max(c.anonymous, now.anonymous)
		return now
	}
	self := []int{os.Getpid()}
	ownBefore, _ := usageOf(self) // Zero where there is no /proc, and then not reported.
	before, began := sample(), time.Now()
	stop := every(100*time.Millisecond, func() { sample() })
	phase()
	stop()
	ownAfter, _ := usageOf(self)
	c.seconds, c.cpu, c.ownCPU = time.Since(began).Seconds(), sample().cpu-before.cpu, ownAfter.cpu-ownBefore.cpu
	return c
}

// reportServer reports a figure that is known only if the server's processes are.
func (t *trial) reportServer(name, unit string, value float64) {
	if len(t.target.PIDs) > 0 {
		t.report(name, unit, value)
	}
}

func (t *trial) reportMemory(c cost) {
	t.reportServer("resident", "MB", c.peak()/megabyte)
	t.reportServer("of that, anonymous", "MB", c.anonymous/megabyte)
}

// reportCost reports the cost of a phase that did n of what.
func (t *trial) reportCost(c cost, n int, what string) {
	perOne := 1e6 / float64(max(n, 1))
	t.reportServer("cpu/"+what, "µs", c.cpu*perOne)
	t.reportMemory(c)
	if c.ownCPU > 0 {
		t.report("generator cpu/"+what, "µs", c.ownCPU*perOne)
	}
}

// settle gives the server time for work that it put off, so that this counts too.
// Nacos pushes after half a second, and Rollcall writes its journal within one.
func (t *trial) settle(ctx context.Context) { clock.Sleep(ctx, min(time.Second, t.Duration/2)) }
