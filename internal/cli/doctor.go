package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/cli/doctor"
)

type doctorCmd struct {
	doctor.Options
	remote
}

func (*doctorCmd) Help() string {
	return "Run it where the application runs, with its user, and its whole list of servers in --server, separated by commas. It changes nothing."
}

func (c *doctorCmd) Run(ctx context.Context, t *terminal) error {
	c.Now = time.Now
	for address := range strings.SplitSeq(strings.TrimRight(c.Server, ", "), ",") {
		to, err := c.resolve(strings.TrimSpace(address))
		if err != nil {
			return err
		}
		host := net.JoinHostPort(to.url.Hostname(), cmp.Or(to.url.Port(), "8848")) // As SDKs do.
		c.Servers = append(c.Servers, doctor.Server{URL: &url.URL{Scheme: to.url.Scheme, Host: host}, TLS: to.tls, Credentials: to.login})
	}
	findings := doctor.Examine(ctx, c.Options)
	var rows [][]any
	faults := 0
	for _, f := range findings {
		verdict := string(f.Verdict)
		if f.Verdict == doctor.Fault {
			faults, verdict = faults+1, "FAULT"
		}
		rows = append(rows, []any{f.Server, f.Check, verdict, f.Detail})
	}
	if c.JSON {
		t.json(findings)
	} else {
		t.table("SERVER\tCHECK\tRESULT\tDETAIL", rows)
	}
	if faults > 0 {
		return fmt.Errorf("%d of %d checks found a fault", faults, len(findings))
	}
	return nil
}
