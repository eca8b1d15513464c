package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/gctune"
)

type serveCmd struct {
	node.Settings

	LogLevel  slog.Level `group:"Log" default:"info" help:"Least level that is logged: debug, info, warn or error."`
	LogFormat string     `group:"Log" default:"text" enum:"text,json" help:"Format of the log on standard error: text or json."`
}

func (*serveCmd) Help() string {
	return "Without flags the node serves this machine only. Secrets are never flags: set NAME, or NAME_FILE to a file that holds the value."
}

func (c *serveCmd) Run(ctx context.Context, t *terminal) (err error) {
	for name, field := range c.Secrets() {
		if *field, err = secret(name); err != nil {
			return err
		}
	}
	options := &slog.HandlerOptions{Level: c.LogLevel}
	var handler slog.Handler = slog.NewTextHandler(t.err, options)
	if c.LogFormat == "json" {
		handler = slog.NewJSONHandler(t.err, options)
	}
	log := slog.New(handler)
	warnOfNacosVariables(log, os.Environ())
	for {
		if err = c.runNode(ctx, log); !errors.Is(err, node.ErrStartAgain) || !clock.Sleep(ctx, restartPause) {
			return err
		}
		log.Warn("starting again", "reason", err)
	}
}

// restartPause keeps a node on a failing disk from starting again and again at full speed.
const restartPause = time.Second

func (c *serveCmd) runNode(ctx context.Context, log *slog.Logger) error {
	n, err := node.Start(c.Settings, log)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var keeper sync.WaitGroup
	defer keeper.Wait()
	defer stop()
	keeper.Go(func() { gctune.Keep(ctx) })
	return n.Wait(ctx)
}
