package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/migrate/bridge"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
)

// bridgeTimeout is short, so that a server that hangs does not keep the other's
// mirrors from being renewed.
const bridgeTimeout = 15 * time.Second

type bridgeCmd struct {
	Run    bridgeRunCmd    `cmd:"" default:"withargs" help:"Mirror instances both ways and let configs follow, until stopped. This is the default."`
	Status bridgeStatusCmd `cmd:"" help:"Show which clients are still on Nacos, and what differs between the servers."`
}

func (*bridgeCmd) Help() string {
	return "\"rollcall bridge --from URL\" runs it; \"rollcall bridge run --help\" lists the flags."
}

// withBoth calls do with the clients of Nacos and Rollcall.
func (s *betweenServers) withBoth(timeout time.Duration, do func(old, fresh *nacosclient.Client) error) error {
	old, err := s.nacos(timeout)
	if err != nil {
		return err
	}
	defer old.Close()
	fresh, err := s.rollcall(timeout)
	if err != nil {
		return err
	}
	defer fresh.Close()
	if old.Host() == fresh.Host() {
		return errors.New("--from and --server are the same address")
	}
	return s.hintAtLogin(do(old, fresh))
}

type bridgeRunCmd struct {
	betweenServers
	bridge.Options
	LogLevel slog.Level `default:"info" help:"Least level that is logged: debug, info, warn or error."`
}

func (c *bridgeRunCmd) Validate() error {
	if c.Interval <= 0 || c.ConfigInterval <= 0 || c.Settle < 0 || c.Outlive < time.Minute {
		return errors.New("the intervals must be positive, --settle must not be negative, and --outlive must be a minute or more")
	}
	return nil
}

func (c *bridgeRunCmd) Run(ctx context.Context, t *terminal) error {
	return c.withBoth(bridgeTimeout, func(old, fresh *nacosclient.Client) error {
		c.Old, c.New, c.Logger = old, fresh, t.logger(c.LogLevel, c.JSON)
		return bridge.Run(ctx, c.Options)
	})
}

type bridgeStatusCmd struct {
	betweenServers
	Back bool `help:"List the clients of Rollcall instead, for the way back."`
}

func (c *bridgeStatusCmd) Run(ctx context.Context, t *terminal) error {
	return c.withBoth(0, func(old, fresh *nacosclient.Client) error {
		status, err := bridge.Inspect(ctx, old, fresh)
		if err != nil {
			return err
		}
		if c.JSON {
			t.json(status)
			return nil
		}
		t.printf("Client addresses: %d on Nacos, %d on Rollcall. Differences between the servers: %d.", len(status.Old), len(status.New), len(status.Gaps))
		clients, title := status.Old, "STILL ON NACOS"
		if c.Back {
			clients, title = status.New, "STILL ON ROLLCALL"
		}
		var rows, gaps [][]any
		for _, client := range clients {
			rows = append(rows, []any{client.IP, few(client.Apps), few(client.Provides), few(client.Subscribes), few(client.Listens)})
		}
		for _, gap := range status.Gaps {
			gaps = append(gaps, []any{gap.Kind, gap.Name, gap.How})
		}
		t.section(title+"\tAPPLICATION\tPROVIDES\tSUBSCRIBES TO\tLISTENS TO", rows)
		t.section("KIND\tNAME\tDIFFERENCE", gaps)
		return nil
	})
}

// few names the first of a list, without the default namespace and group, and counts the rest.
func few(names []string) string {
	const shown = 2
	var short []string
	for _, name := range names[:min(shown, len(names))] {
		short = append(short, strings.TrimPrefix(name, "public/DEFAULT_GROUP/"))
	}
	if len(names) > shown {
		short = append(short, fmt.Sprintf("%d more", len(names)-shown))
	}
	return strings.Join(short, ", ")
}
