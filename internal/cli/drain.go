package cli

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type drainCmd struct {
	instanceArgs
	Timeout time.Duration `default:"30s" help:"How long to wait for every subscriber."`
	Settle  time.Duration `placeholder:"DURATION" help:"How long to wait after that, for callers' own caches."`
	Lasts   time.Duration `placeholder:"DURATION" help:"End the drain by itself after this time."`
	Force   bool          `help:"Drain even the last healthy instance of a service."`
	anywhere
	remote
}

func (*drainCmd) Help() string {
	return "Exits 0 only when every subscriber on every node has acknowledged a list without the instances, and the lists of clients " +
		"that only poll have expired. Otherwise it names who is behind, and the instances stay drained. " +
		"A drain ends with undrain, or when the instance deregisters or its process ends."
}

func (c *drainCmd) Run(ctx context.Context, t *terminal) error {
	service, address := c.split()
	req := request{
		route: "POST /drain", wait: c.Timeout + c.Settle, also: http.StatusGatewayTimeout,
		query: c.target(service, address,
			"timeout", c.Timeout.String(), "settle", c.Settle.String(), "lasts", c.Lasts.String(), "force", strconv.FormatBool(c.Force)),
	}
	result, err := show(ctx, t, &c.remote, req, func(result ops.DrainResult) {
		printPairs(t, "Drained", result.Drained)
		t.printf("Subscribers: %d acknowledged, %d waited out, %d behind.", result.Acknowledged, result.Polling, len(result.Behind))
		var rows [][]any
		for _, l := range result.Behind {
			rows = append(rows, []any{serviceName(l.Service), l.Node, l.Client.IP, l.Client.App, l.Why})
		}
		t.table("SERVICE\tNODE\tCLIENT\tAPP\tWHY", rows)
		for _, caveat := range result.Caveats {
			t.printf("Note: %s.", caveat)
		}
	})
	if err == nil && !result.Proven {
		return fmt.Errorf("after %v some callers may still use %s; it stays drained", c.Timeout, address)
	}
	return err
}

type undrainCmd struct {
	instanceArgs
	anywhere
	remote
}

func (c *undrainCmd) Run(ctx context.Context, t *terminal) error {
	service, address := c.split()
	req := request{route: "DELETE /drain", query: c.target(service, address)}
	_, err := show(ctx, t, &c.remote, req, func(pairs []naming.Pair) { printPairs(t, "Put back", pairs) })
	return err
}
