package bridge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/rollcall-registry/rollcall/internal/base/dial"
	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

const (
	// showTime is how long a server gets to show a change before it is made again.
	showTime = 3 * time.Second
	// retryTime is the pause after a server refused a change.
	retryTime = 15 * time.Second
	// verbTime is how long a round goes on starting actions of one verb. The rest
	// waits for the next round, so that a backlog neither acts on an old reading
	// nor holds up removals and renewals.
	verbTime = 2 * time.Second
)

// errOpen is the result of a probe that found no proof of the process's end.
var errOpen = errors.New("the port does not refuse")

// A verb is what an action does. They are carried out in this order.
type verb string

const (
	deregister verb = "deregister"
	register   verb = "register"
	beat       verb = "renew"
	// probe succeeds if the instance's port refuses connections.
	probe verb = "probe"
)

// An action is one change of one server. The zero action is none.
type action struct {
	verb     verb
	at       spot
	instance importer.Registration
	// adjust also sets the weight and enabled flag over an operator's edit.
	adjust bool
	// due orders a backlog, the earliest first.
	due time.Time
	// done gets the result, if there was time for the action and the server answered.
	done func(error)
}

// fingerprint is equal for registrations that are Alike.
func fingerprint(i importer.Registration) string {
	return fmt.Sprintf("%016x", xxhash.Sum64String(fmt.Sprintf("%q %v %v %q", i.Cluster, i.Weight, i.Enabled, i.Metadata))) // fmt sorts a map.
}

// An attempt is the last action on a spot. It keeps the same from being repeated at once.
type attempt struct {
	what    string
	again   time.Time
	problem string
}

func (a action) what() string {
	return fmt.Sprint(a.verb, fingerprint(a.instance), a.instance.Healthy)
}

func (t *attempt) due(now time.Time, a action, found problems) bool {
	if t.what != a.what() {
		return true
	}
	if t.problem != "" {
		found[a.at.String()] = t.problem
	}
	return !now.Before(t.again)
}

func (t *attempt) note(now time.Time, a action, err error) {
	*t = attempt{what: a.what(), again: now.Add(showTime)}
	if errors.Is(err, errOpen) {
		t.again = now
	} else if err != nil {
		t.again, t.problem = now.Add(retryTime), fmt.Sprintf("cannot %s the instance on the other server: %v", a.verb, err)
	}
}

// perform carries out actions on one server, until that stops answering. Renewals
// get as long as the reading took: a server that hangs makes rounds rare, and its
// mirrors must not expire for that.
func perform(ctx context.Context, client *nacosclient.Client, actions []action, reading time.Duration, logger *slog.Logger) {
	slices.SortFunc(actions, func(a, b action) int { return a.due.Compare(b.due) })
	for _, v := range []verb{deregister, register, beat, probe} {
		end := time.Now().Add(verbTime)
		if v == beat {
			end = end.Add(reading)
		}
		batch := slices.DeleteFunc(slices.Clone(actions), func(a action) bool { return a.verb != v })
		lost := nacosclient.Each(ctx, len(batch), func(ctx context.Context, i int) error {
			if time.Now().After(end) {
				return nil
			}
			err := batch[i].run(ctx, client)
			if errors.Is(err, nacosclient.ErrUnreachable) {
				return err
			}
			batch[i].done(err)
			if err == nil && v != beat {
				logger.Debug(string(v), "instance", batch[i].at.String(), "on", client.Host())
			}
			return nil
		})
		if lost != nil { // The next reading reports it.
			return
		}
	}
}

func (a action) run(ctx context.Context, client *nacosclient.Client) error {
	switch a.verb {
	case deregister:
		return client.Deregister(ctx, a.at.service, a.instance)
	case beat:
		return client.Beat(ctx, a.at.service, a.instance)
	case probe:
		if eviction.Probe(ctx, dial.Probing, a.at.addr) != eviction.Refused {
			return errOpen
		}
		return nil
	}
	if err := client.Register(ctx, a.at.service, a.instance); err != nil || !a.adjust {
		return err
	}
	return client.Adjust(ctx, a.at.service, a.instance)
}
