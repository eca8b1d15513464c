package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type configStatusCmd struct {
	request[ops.ConfigName]
	Wait    *time.Duration `placeholder:"DURATION" help:"Wait until every listener has fetched its version, and those that report have applied it; else name the rest and fail."`
	Applied bool           `help:"With --wait: until every application has reported that it applied its version."`
}

func (c *configStatusCmd) Run(ctx context.Context, t *terminal) error {
	req := ops.ConfigWait{ConfigName: c.In, Wait: ops.Duration{Duration: *cmp.Or(c.Wait, new(time.Duration))}, Applied: c.Applied}
	status, err := report(ctx, t, &c.remote, ops.ConfigStatus, req, func(status listen.Progress) { c.print(t, status) })
	switch {
	case err != nil:
		return err
	case len(status.Silent) > 0 || status.OutOfTouch:
		return errors.New(status.Doubt().Text)
	case status.Done || c.Wait == nil:
		return nil
	case len(status.Behind(status.Need)) == 0:
		return errors.New(cmp.Or(status.Doubt().Text, fmt.Sprintf("nobody listens to %s", status.Key)))
	}
	return fmt.Errorf("behind, or rejecting their version: %d of %s", len(status.Behind(status.Need)), counted(len(status.Listeners), "listener"))
}

func (c *configStatusCmd) print(t *terminal, status listen.Progress) {
	counts := map[listen.State]int{}
	for _, l := range status.Listeners {
		counts[l.State]++
	}
	parts := []string{counted(len(status.Listeners), "listener")}
	for state := listen.Applied; state >= listen.Rejected; state-- {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	summary := strings.Join(parts, ", ")
	if status.Version == 0 {
		t.printf("%s has no main version: %s", c.In.DataID, summary)
	} else {
		t.printf("%s is at version %d: %s", c.In.DataID, status.Version, summary)
	}
	listeners := status.Listeners
	if c.Wait != nil {
		listeners = status.Behind(status.Need)
	}
	var rows [][]any
	for _, l := range listeners {
		if l.Registers != "" {
			l.App = l.Registers
			l.Client = l.String()
		}
		rows = append(rows, []any{l.Client, listenerState(l), l.Agent, l.Node, listenerNotes(l)})
	}
	t.table("CLIENT\tSTATE\tSDK\tNODE\tNOTE", rows)
	for _, client := range status.Strays {
		t.warnf("%s reported, but no listener goes by that name", client)
	}
	if c.Wait == nil && len(status.Restarted) > 0 && len(status.Silent) == 0 && !status.OutOfTouch {
		t.warnf("%s", status.Doubt().Text)
	}
	switch {
	case !status.Done || status.Unreported == 0:
	case counts[listen.Applied] == 0:
		t.printf("no application has said whether it applied it")
	default:
		t.printf("%d of %d applications have not said whether they applied it", status.Unreported, len(status.Listeners))
	}
}

// listenerState writes a state with the version that it is about, as APPLIED(3).
func listenerState(l listen.Listener) string {
	state := strings.ToUpper(l.State.String())
	if l.State == listen.Overridden {
		return state
	}
	if l.Version > 0 {
		state += fmt.Sprintf("(%d)", l.Version)
	}
	if l.State == listen.Rejected && l.Running > 0 {
		state += fmt.Sprintf(" still %d", l.Running)
	}
	return state
}

func listenerNotes(l listen.Listener) string {
	var notes []string
	note := func(applies bool, text string) {
		if applies {
			notes = append(notes, text)
		}
	}
	note(l.Gray != "", l.Gray)
	note(l.Held > 0 && (l.State == listen.Pending || l.State == listen.Notified), fmt.Sprintf("last held %d", l.Held))
	note(l.OwesVerdict(), "its verdict is awaited")
	note(l.MaybeCancelled, "may have been cancelled")
	note(l.Connections == 0, "not listening now")
	note(l.Connections > 1, fmt.Sprintf("the slowest of %d with this identity", l.Connections))
	note(l.Registers != "", "named after what its host registers")
	note(l.User != "", "user "+l.User)
	note(l.Error != "", l.Error)
	return strings.Join(notes, "; ")
}
