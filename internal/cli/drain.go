package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/drain"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// namedCallers is how many of those that a drain waited out are named.
const namedCallers = 10

type drainCmd struct {
	instanceArgs
	Timeout ops.Duration `default:"60s" help:"How long to wait for nodes and subscribers to answer. Callers' own copies are waited out after that."`
	Settle  ops.Duration `placeholder:"DURATION" help:"The least time to give every caller after it has the new list, for a cache of over 35s."`
	Lasts   ops.Duration `placeholder:"DURATION" help:"End the drain by itself after this time."`
	Force   bool         `help:"Drain even the last healthy instance of a service."`
	anywhere
	remote
}

func (*drainCmd) Help() string {
	return "Exits 0 only when every subscriber on every node has a list without the instances, and the copies that frameworks keep " +
		"have expired: Spring Cloud's lasts 35 s, unless the caller has Rollcall's starter. Otherwise it names who is behind, and the instances stay drained. " +
		"A drain ends with undrain, or when the instance deregisters or its process ends."
}

func (c *drainCmd) Run(ctx context.Context, t *terminal) error {
	in := ops.Draining{
		Target: c.target(c.split()), Timeout: c.Timeout, Settle: c.Settle, Lasts: c.Lasts, Force: ops.OptionalBool{Value: c.Force, Given: true},
	}
	waiting, answered := context.WithCancel(ctx)
	var telling sync.WaitGroup
	telling.Go(func() { c.tellProgress(waiting, t) })
	result, err := do(ctx, &c.remote, ops.Drain, in)
	answered()
	telling.Wait()
	switch {
	case err != nil:
		return err
	case c.JSON:
		t.json(result)
	default:
		printDrain(t, result)
	}
	if !result.Proven {
		return fmt.Errorf("it is unknown whether callers still use %s; it stays drained", in.Address)
	}
	return nil
}

// tellProgress says whom the drain waits for, whenever the first of them changes.
func (c *drainCmd) tellProgress(ctx context.Context, t *terminal) {
	var told string
	for pause := time.Second; clock.Sleep(ctx, pause); pause = 5 * time.Second {
		// An error here changes nothing: the drain's own answer decides.
		progress, err := do(ctx, &c.remote, ops.DrainProgress, c.target(c.split()))
		if err != nil || len(progress.Behind) == 0 {
			continue
		}
		first := progress.Behind[0]
		who, left := cmp.Or(clientName(first.Client), first.Node, "unseen callers"), ""
		if !progress.ExpectedAt.IsZero() {
			left = fmt.Sprintf(" about %v", max(time.Second, time.Until(progress.ExpectedAt).Round(time.Second)))
		}
		if state := fmt.Sprint(who, left == ""); state != told {
			told = state
			t.warnf("waiting%s for %s%s: %s", left, who, andMore(len(progress.Behind)-1), first.Why)
		}
	}
}

func printDrain(t *terminal, result drain.Verdict) {
	printPairs(t, "Drained", result.Drained)
	if !result.Until.IsZero() {
		t.printf("The drain ends by itself at %s.", result.Until)
	}
	t.printf("Subscribers: %d acknowledged, %d polled, %d behind.", result.Acknowledged, result.Polling, len(result.Behind))
	var names []string
	for _, client := range result.WaitedOut[:min(len(result.WaitedOut), namedCallers)] {
		names = append(names, clientName(client))
	}
	if len(names) > 0 {
		t.printf("Waited out the list that a framework may keep in %s%s.", strings.Join(names, ", "), andMore(len(result.WaitedOut)-len(names)))
		t.printf("Those do not confirm for themselves, as a caller with Rollcall's starter does.")
	}
	var rows [][]any
	for _, l := range result.Behind {
		rows = append(rows, []any{serviceName(l.Service), l.Node, l.Client.IP, l.Client.Name(), l.Why})
	}
	t.table("SERVICE\tNODE\tCLIENT\tAPP\tWHY", rows)
	for _, caveat := range result.Caveats {
		t.printf("Warning: %s.", caveat)
	}
}

// clientName is empty for the zero Client.
func clientName(c auth.Client) string {
	if name := inspect.AppOrAddress(c); name != c.IP {
		return name + " at " + c.IP
	}
	return c.IP
}

func andMore(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(" and %d more", n)
}

type undrainCmd struct {
	instanceArgs
	anywhere
	remote
}

func (c *undrainCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.Undrain, c.target(c.split()), func(pairs []naming.Pair) { printPairs(t, "Put back", pairs) })
}
