package durable

import (
	"cmp"
	"context"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Origin says who asked for a command, and why. It enters the log with the command,
// so that every node which applies it can record it. See Tx.Record.
type Origin struct {
	Actor  string `json:"actor,omitempty"`
	Client string `json:"client,omitempty"`
	// Remote is where the call came from, if Client is an address that the caller declared.
	Remote string `json:"remote,omitempty"`
	Cause  string `json:"cause,omitempty"`
	message.Detail
	// Frees says that the command deletes, so that a full disk must not refuse it.
	Frees bool `json:"frees,omitempty"`
}

type originKey struct{}

// OriginOf returns what By and Because have put into ctx.
func OriginOf(ctx context.Context) Origin {
	origin, _ := ctx.Value(originKey{}).(Origin)
	return origin
}

// By names the user and the client on whose behalf commands are proposed with the result.
func By(ctx context.Context, actor, client string) context.Context {
	origin := OriginOf(ctx)
	origin.Actor, origin.Client = actor, client
	return context.WithValue(ctx, originKey{}, origin)
}

// From adds to By where the call came from.
func From(ctx context.Context, remote string) context.Context {
	origin := OriginOf(ctx)
	if remote == origin.Client {
		return ctx
	}
	origin.Remote = remote
	return context.WithValue(ctx, originKey{}, origin)
}

// Because words the events of the commands that are proposed with the result, where the
// command cannot know the reason. An empty cause or detail leaves the command's own.
func Because(ctx context.Context, cause string, detail message.Detail) context.Context {
	origin := OriginOf(ctx)
	origin.Cause, origin.Detail = cause, detail
	return context.WithValue(ctx, originKey{}, origin)
}

// Freeing marks the commands that are proposed with the result as the way to make room.
func Freeing(ctx context.Context) context.Context {
	origin := OriginOf(ctx)
	origin.Frees = true
	return context.WithValue(ctx, originKey{}, origin)
}

// Sign completes an event of the command.
func (o Origin) Sign(e timeline.Event) timeline.Event {
	e.Actor, e.Client = o.Actor, o.Client
	e.Cause = cmp.Or(o.Cause, e.Cause)
	if o.Text != "" {
		e.Detail = o.Detail
	}
	return e
}
