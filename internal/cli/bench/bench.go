// Package bench measures any server that speaks Nacos's protocols.
//
// A trial is one workload on one target. It makes its own instances and configs
// in a group with a random name, checks every answer, and removes what it made.
// It registers only loopback addresses, since servers dial what is registered.
package bench

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
)

// A Node is one server process.
type Node struct {
	URL  string // Of the HTTP API, with its context path.
	GRPC string // Host and port.
}

// A Target is a server or a cluster. Clients are spread evenly over its nodes.
type Target struct {
	Name  string
	Nodes []Node
	// PIDs are its processes on this machine. Their CPU time and memory are summed.
	PIDs []int
	TLS  *tls.Config
	// Login is a token, or a name and a password.
	Login auth.Credentials
}

// A Load is the size of a workload. A zero field means the workload's default.
type Load struct {
	Concurrency int           `json:"concurrency"`          // Calls under way at once, each on its own connection.
	Rate        int           `json:"rate,omitzero"`        // Calls or changes a second, while latency is measured.
	Instances   int           `json:"instances,omitzero"`   // In all services together.
	ServiceSize int           `json:"serviceSize,omitzero"` // Instances in each service.
	Configs     int           `json:"configs,omitzero"`
	Subscribers int           `json:"subscribers,omitzero"` // Of each service or config.
	Connections int           `json:"connections,omitzero"` // Clients, where they are many.
	Duration    time.Duration `json:"durationNanos"`        // Of each measured phase.
}

// Options say what to measure. Their tags make them flags of the command.
type Options struct {
	Workloads []string      `arg:"" optional:"" help:"What to measure (default: those marked * above)."`
	Namespace string        `short:"n" default:"public" help:"Namespace to work in."`
	Rounds    int           `default:"3" help:"How often each workload is measured on each server."`
	WarmUp    time.Duration `default:"2s" help:"Load before each measurement."`
	Patience  time.Duration `default:"30s" help:"How long an answer, a push or a right list may take before it counts as failed."`
	Keep      bool          `help:"Skip the clean-up, for a server that will be thrown away."`

	Targets []Target `kong:"-"`
	Load    Load     `kong:"-"`
	// Progress gets a line for each step, and Done each workload's results as it ends.
	Progress func(line string) `kong:"-"`
	Done     func([]Result)    `kong:"-"`
}

// Run measures each workload on each target. The targets take turns within a
// round, so that a change in the machine's load affects them alike. Run returns an
// error if anything failed or was wrong. When ctx ends it cleans up, hands over
// the rounds that were complete, and returns.
func Run(ctx context.Context, opts Options) error {
	chosen, err := Choose(opts.Workloads, opts.Load)
	if err != nil {
		return err
	}
	var faults error
	for _, w := range chosen {
		results := rounds(ctx, &opts, w)
		opts.Done(results)
		for _, r := range results {
			if r.Error != "" {
				faults = cmp.Or(faults, fmt.Errorf("%s on %s: %s", r.Workload, r.Server, r.Error))
			}
		}
		if ctx.Err() != nil {
			return cmp.Or(faults, errors.New("interrupted"))
		}
	}
	return faults
}

func rounds(ctx context.Context, opts *Options, w Workload) []Result {
	results := make([]Result, len(opts.Targets))
	for i, target := range opts.Targets {
		results[i] = Result{Workload: w.Name, Server: target.Name, Load: w.load, Figures: []Figure{}}
	}
	for round := range opts.Rounds {
		for turn := range opts.Targets {
			if ctx.Err() != nil {
				return results
			}
			i := (round + turn) % len(opts.Targets) // Each goes first in its turn.
			label := fmt.Sprintf("%s on %s, round %d of %d", w.Name, opts.Targets[i].Name, round+1, opts.Rounds)
			runTrial(ctx, opts, opts.Targets[i], w, label, round == 0, &results[i])
		}
	}
	return results
}

// A Result is what one workload measured on one target.
type Result struct {
	Workload string   `json:"workload"`
	Server   string   `json:"server"`
	Load     Load     `json:"load"`
	Figures  []Figure `json:"figures"`
	// Failed counts calls that were refused or lost, and Wrong answers that were false.
	Failed int `json:"failed"`
	Wrong  int `json:"wrong"`
	// Error describes the first of them, or why a round could not be finished.
	Error string `json:"error,omitempty"`
	// Skipped says why the workload does not apply to the target.
	Skipped string `json:"skipped,omitempty"`
}

// A Figure is one quantity, over all rounds.
type Figure struct {
	Name   string    `json:"name"`
	Unit   string    `json:"unit"`
	Median float64   `json:"median"`
	Min    float64   `json:"min"`
	Max    float64   `json:"max"`
	Rounds []float64 `json:"rounds"`
}

func (r *Result) add(name, unit string, value float64) {
	i := slices.IndexFunc(r.Figures, func(f Figure) bool { return f.Name == name })
	if i < 0 {
		i, r.Figures = len(r.Figures), append(r.Figures, Figure{Name: name, Unit: unit})
	}
	f := &r.Figures[i]
	f.Rounds = append(f.Rounds, value)
	sorted, n := slices.Sorted(slices.Values(f.Rounds)), len(f.Rounds)
	f.Min, f.Median, f.Max = sorted[0], (sorted[(n-1)/2]+sorted[n/2])/2, sorted[n-1]
}
