// Package bridge keeps a Nacos and a Rollcall in step while applications move
// between them. Each round reads both servers whole and repairs what differs, so
// no missed event matters, and the bridge may be killed at any moment.
package bridge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
)

// Direction says which way configs follow.
type Direction string

// The directions.
const (
	ToRollcall Direction = "to-rollcall"
	ToNacos    Direction = "to-nacos"
	Off        Direction = "off"
)

// Options say what a bridge joins. All are required. Their tags make them the flags of the command.
type Options struct {
	// Old is the Nacos and New the Rollcall, each with an administrator's credentials.
	Old, New *nacosclient.Client `kong:"-"`
	Logger   *slog.Logger        `kong:"-"`

	Configs        Direction     `default:"to-rollcall" enum:"to-rollcall,to-nacos,off" help:"Which way configs follow: to-rollcall, to-nacos or off."`
	StateFile      string        `default:"rollcall-bridge.json" placeholder:"FILE" help:"Where the bridge remembers what the servers last agreed on (default: ${default})."`
	Interval       time.Duration `default:"1s" help:"Pause between two readings of the instances."`
	ConfigInterval time.Duration `default:"3s" help:"Pause between two readings of the configs."`
	Outlive        time.Duration `default:"1h" help:"How long mirrors stay when no bridge runs. Nacos 2 and 3 cut that to 3 minutes."`
	Settle         time.Duration `default:"1m" help:"How long clients get to return to a server that restarted, before their mirrors go."`
}

// censusPause is the least time between two reports of who is on Nacos.
const censusPause = 30 * time.Second

// Run bridges until ctx ends, and leaves the mirrors in place. It fails only at
// the start: a server that does not answer is waited for.
func Run(ctx context.Context, o Options) error {
	state, err := loadState(o.StateFile)
	if err != nil {
		return err
	}
	for _, client := range []*nacosclient.Client{o.Old, o.New} {
		if err := admit(ctx, client); err != nil {
			return err
		}
	}
	if server, err := o.New.Server(ctx); err == nil && !server.Rollcall {
		return fmt.Errorf("the target %s is %s, not Rollcall", o.New.Host(), server.Name)
	}
	o.Logger.Info("the bridge runs", "old", o.Old.Host(), "new", o.New.Host(), "configs", o.Configs)
	var wg sync.WaitGroup
	wg.Go(func() { repeat(ctx, o.Logger, o.Interval, 1, newInstances(o, state).round) })
	if o.Configs != Off {
		wg.Go(func() { repeat(ctx, o.Logger, o.ConfigInterval, 3, newFollower(o, state).round) })
	}
	wg.Go(func() { repeat(ctx, o.Logger, censusPause, 10, census(o)) })
	wg.Wait()
	return nil
}

// admit fails for a wrong address or login, which waiting would not mend.
func admit(ctx context.Context, client *nacosclient.Client) error {
	_, err := client.Server(ctx)
	if err == nil {
		if _, err = client.Snapshot(ctx); !errors.Is(err, nacosclient.ErrDenied) {
			return nil
		}
	}
	if errors.Is(err, nacosclient.ErrUnreachable) {
		return nil
	}
	return err
}

// problems say, by subject, what stands in the way now.
type problems map[string]string

// repeat runs rounds, and logs each problem when it comes and when it goes.
// Slow rounds get pauses of rest times their length, up to half a minute more
// for each, so that the bridge never keeps a struggling server busy.
func repeat(ctx context.Context, logger *slog.Logger, pause time.Duration, rest int, round func(context.Context, problems)) {
	known := problems{}
	for {
		start, found := time.Now(), problems{}
		round(ctx, found)
		if ctx.Err() != nil {
			return
		}
		for subject, text := range found {
			if known[subject] != text {
				logger.Warn(text, "about", subject)
			}
		}
		for subject := range known {
			if found[subject] == "" {
				logger.Info("no longer a problem", "about", subject)
			}
		}
		known = found
		if !clock.Sleep(ctx, max(pause, time.Duration(rest)*min(time.Since(start), 30*time.Second))) {
			return
		}
	}
}

// describe is an error's text without what differs from one attempt to the next.
func describe(err error) string {
	if errors.Is(err, nacosclient.ErrUnreachable) && nacosclient.Status(err) == 0 {
		return "no answer"
	}
	return err.Error()
}
