// Package peer is what the domain knows of the other nodes: who they are, and
// how to ask them something. It works without a quorum.
package peer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/parallel"
)

// ErrUnreachable means that a call got no answer. It may have been executed.
var ErrUnreachable = fault.Define(fault.Unavailable, "peer-unreachable")

// ErrNotSent comes on top of ErrUnreachable when a call certainly never left
// this node, so that repeating it cannot execute it twice.
var ErrNotSent = errors.New("the call was not sent")

// ID identifies a node. It is generated, never an address.
type ID string

// Member is a node of the cluster.
type Member struct {
	ID ID `json:"id"`
	// Address is the HTTP address by which operators know the node.
	Address string `json:"address"`
}

// Handler answers a call. It may block until ctx ends.
type Handler func(ctx context.Context, from ID, request []byte) ([]byte, error)

// Net connects this node to the others. Handle is called while the node is
// wired, before any call arrives.
type Net interface {
	// Self is this node.
	Self() Member
	// Members lists all nodes in ID order: this one, non-voters and those that
	// are down too. It is cheap to call.
	Members() []Member
	// Handle names the function that answers one method.
	Handle(method string, handle Handler)
	// Call asks one member, which may be this node. Many calls may be under way
	// at once, of up to 64 MiB each way. A handler's error comes back as a
	// *fault.Error, and a failure of the link as ErrUnreachable.
	Call(ctx context.Context, to ID, method string, request []byte) ([]byte, error)
}

// gatherTimeout is how long a question to all nodes waits for a silent one.
const gatherTimeout = 3 * time.Second

// Method is a call whose question and answer travel as JSON.
type Method[Q, A any] struct {
	net    Net
	name   string
	answer func(ctx context.Context, from ID, question Q) (A, error)
}

// NewMethod registers answer under name, and returns the way to call it.
func NewMethod[Q, A any](net Net, name string, answer func(ctx context.Context, from ID, question Q) (A, error)) Method[Q, A] {
	net.Handle(name, func(ctx context.Context, from ID, request []byte) ([]byte, error) {
		var question Q
		if err := json.Unmarshal(request, &question); err != nil {
			return nil, fmt.Errorf("decode %s: %w", name, err)
		}
		a, err := answer(ctx, from, question)
		if err != nil {
			return nil, err
		}
		return json.Marshal(a)
	})
	return Method[Q, A]{net: net, name: name, answer: answer}
}

// Call asks one member.
func (m Method[Q, A]) Call(ctx context.Context, to ID, question Q) (answer A, err error) {
	if to == m.net.Self().ID {
		return m.answer(ctx, to, question)
	}
	request, err := json.Marshal(question)
	if err != nil {
		return answer, fmt.Errorf("encode %s: %w", m.name, err)
	}
	reply, err := m.net.Call(ctx, to, m.name, request)
	if err != nil {
		return answer, err
	}
	err = json.Unmarshal(reply, &answer)
	return answer, err
}

// Reply is one member's answer, or the reason why there is none.
type Reply[A any] struct {
	Member Member
	Answer A
	Err    error
}

// Gather asks every member at once, this node included.
func (m Method[Q, A]) Gather(ctx context.Context, question Q) []Reply[A] {
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	return AskEach(m.net.Members(), func(id ID) (A, error) { return m.Call(ctx, id, question) })
}

// AskEach runs ask for all members at once, and returns the replies in their order.
func AskEach[A any](members []Member, ask func(ID) (A, error)) []Reply[A] {
	return parallel.Map(members, func(member Member) Reply[A] {
		answer, err := ask(member.ID)
		return Reply[A]{Member: member, Answer: answer, Err: err}
	})
}
