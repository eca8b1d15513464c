package cli

import (
	"context"
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type explainCmd struct {
	Subject string       `arg:"" name:"service|ip[:port]" help:"A service, or an address to explain every instance on it."`
	Since   ops.Duration `default:"1h" help:"How far to look back."`
	anywhere
	remote
}

func (*explainCmd) Help() string {
	return "Shows what is registered and by whom, what is healthy and on what evidence, and which subscribers have the current list. " +
		"Then the recent timeline and a diagnosis. It works without a quorum, and for a service that is gone."
}

func (c *explainCmd) Run(ctx context.Context, t *terminal) error {
	in := ops.Explaining{Target: c.target(serviceOrAddress(c.Subject)), Since: c.Since}
	x, err := report(ctx, t, &c.remote, ops.Explain, in, func(x inspect.Explanation) { c.print(t, x) })
	if err == nil && !x.Known {
		return fmt.Errorf("there is no record of %s", c.Subject)
	}
	return err
}

func (c *explainCmd) print(t *terminal, x inspect.Explanation) {
	warnUnreachable(t, x.Timeline.Unreachable)
	for _, service := range x.Services {
		printService(t, service, false)
		t.printf("")
	}
	if len(x.NearMatches) > 0 {
		t.printf("It has no instances. Did you mean one of these?")
		var rows [][]any
		for _, key := range x.NearMatches {
			rows = append(rows, []any{key.Namespace, key.Group, key.Name})
		}
		t.table("NAMESPACE\tGROUP\tSERVICE", rows)
		t.printf("")
	}
	if !x.Known {
		return
	}
	if x.Timeline.More {
		t.printf("Timeline of the last %v (the newest %d events; rollcall timeline has the rest):", c.Since, len(x.Timeline.Events))
	} else {
		t.printf("Timeline of the last %v (%d events):", c.Since, len(x.Timeline.Events))
	}
	for _, e := range x.Timeline.Events {
		printEvent(t, e)
	}
	for _, finding := range x.Findings {
		t.printf("\nDiagnosis: %s\n%s", finding.Cause, finding.Summary)
		if finding.Earlier > 0 {
			t.printf("After %d earlier events of the kind:", finding.Earlier)
		}
		for _, e := range finding.Evidence {
			printEvent(t, e)
		}
		for _, port := range finding.Now {
			t.printf("At present, which may differ from then: a probe of %s gives %s.", port.Address, port.Probe)
		}
	}
	if x.Unprobed > 0 {
		t.printf("Further lost addresses that were not probed: %d.", x.Unprobed)
	}
	if !x.FrozenUntil.IsZero() {
		t.printf("\nEviction is frozen until %s.", x.FrozenUntil)
	}
}
