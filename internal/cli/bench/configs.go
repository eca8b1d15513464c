package bench

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rollcall-registry/rollcall/internal/cli/bench/link"
)

const configSize = 1000

// A configSet is the configs of a trial.
type configSet struct {
	*trial
	protocol protocol
	filler   string
	configs  []published
}

// published is the state of one config. Whoever publishes it holds its lock until the answer.
type published struct {
	sync.Mutex
	rev int
	// stored is set by any publish that was not forbidden, since one that fails may have happened.
	stored bool
}

// newConfigSet publishes the trial's configs, which will be removed in the end.
func (t *trial) newConfigSet(ctx context.Context, p protocol) (*configSet, error) {
	var filler strings.Builder
	for n := 0; filler.Len() < configSize; n++ {
		fmt.Fprintf(&filler, "feature.%d.endpoint=http://backend-%x.example:8080/v1\n", n, n*7919)
	}
	s := &configSet{trial: t, protocol: p, filler: filler.String(), configs: make([]published, t.Configs)}
	t.undo = append(t.undo, s.clear)
	if err := t.each(ctx, "publishing", t.Configs, s.publish); err != nil {
		return nil, err
	}
	return s, s.verify(ctx)
}

// clear removes the configs. They would stay for good, so it outlasts a lost connection.
func (s *configSet) clear(ctx context.Context) error {
	return s.await(ctx, func() error {
		clients, overGRPC := s.protocol.(*sdks)
		if overGRPC && slices.ContainsFunc(clients.conns, func(c *link.Conn) bool { return c.Err() != nil }) {
			fresh, err := s.connectSDKs(ctx, s.Concurrency, "config")
			if err != nil {
				return err
			}
			s.protocol = fresh
		}
		return s.each(ctx, "removing configs", s.Configs, func(i int) (err error) {
			if s.configs[i].stored {
				err = s.protocol.remove(i, dataID(i))
				s.configs[i].stored = err != nil
			}
			return err
		})
	})
}

func dataID(i int) string { return "config-" + strconv.Itoa(i) }

// content returns a revision of config i.
func (s *configSet) content(i, rev int) string {
	head := "rev=" + strconv.Itoa(rev) + "\nname=" + dataID(i) + "\n"
	return head + s.filler[:configSize-len(head)-1] + "."
}

func (s *configSet) publish(i int) error {
	c := &s.configs[i]
	err := s.protocol.publish(i, dataID(i), s.content(i, c.rev))
	c.stored = c.stored || !forbidden(err)
	return err
}

// read fetches config i and checks it against the last publish, which must be over.
func (s *configSet) read(client, i int) error {
	content, err := s.protocol.read(client, dataID(i))
	if err == nil && content != s.content(i, s.configs[i].rev) && !s.fixedReply.Load() {
		return wrong("%s is not what was last published (revision %d), but starts %.30q", dataID(i), s.configs[i].rev, content)
	}
	return err
}

// verify waits until every config reads on every node as it was last published.
func (s *configSet) verify(ctx context.Context) error {
	nodes := len(s.target.Nodes)
	return s.each(ctx, "checking configs", s.Configs*nodes, func(n int) error {
		return s.await(ctx, func() error { return s.read(n+1, n/nodes) })
	})
}
