package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

type timelineCmd struct {
	ops.TimelineQuery
	Follow bool `short:"f" help:"Keep printing events as they happen."`
	remote
}

func (c *timelineCmd) Run(ctx context.Context, t *terminal) error {
	if !c.Follow {
		return show(ctx, t, &c.remote, ops.ReadTimeline, c.TimelineQuery, func(page timeline.Page) { c.printPage(t, page) })
	}
	stream, err := open(ctx, &c.remote, ops.FollowTimeline, c.TimelineQuery)
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := c.follow(t, stream); ctx.Err() == nil && t.failed == nil {
		return fmt.Errorf("the stream from %s ended: %w", c.Server, err)
	}
	return nil
}

// follow prints server-sent events: first a page, and then one event each.
func (c *timelineCmd) follow(t *terminal, stream io.Reader) error {
	lines := bufio.NewReader(stream)
	for first := true; t.failed == nil; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return err
		}
		data, ok := bytes.CutPrefix(line, []byte("data: "))
		if !ok {
			continue
		}
		var page timeline.Page
		if first {
			err = json.Unmarshal(data, &page)
		} else {
			page.Events = make([]timeline.Event, 1)
			err = json.Unmarshal(data, &page.Events[0])
		}
		if err != nil {
			return err
		}
		first = false
		c.printPage(t, page)
	}
	return t.failed
}

func (c *timelineCmd) printPage(t *terminal, page timeline.Page) {
	warnUnreachable(t, page.Unreachable)
	if page.More && !c.Follow {
		t.warnf("there are older events; raise --limit to see them")
	}
	for _, e := range page.Events {
		if c.JSON {
			t.json(e)
		} else {
			printEvent(t, e)
		}
	}
}

func warnUnreachable(t *terminal, nodes []string) {
	if len(nodes) > 0 {
		t.warnf("no answer from %s: what only they know is missing", strings.Join(nodes, ", "))
	}
}

func printEvent(t *terminal, e timeline.Event) {
	var words phrases
	words.add("%s", qualified(e.Namespace, e.Group, cmp.Or(e.Service, e.DataID)))
	words.add("%s", e.Instance)
	if e.Cause != string(e.Kind) {
		words.add("[%s]", e.Cause)
	}
	words.add("%s", e.Text)
	words.add("by=%s", e.Actor)
	words.add("client=%s", e.Client)
	words.add("node=%s", e.Node)
	t.printf("%s  %-16s %s", e.Time.Local().Format(time.DateTime+".000"), e.Kind, strings.Join(words, " "))
}

// phrases are the parts of a line of the timeline or the audit log.
type phrases []string

// add leaves out an empty value.
func (p *phrases) add(format, value string) {
	if value != "" {
		*p = append(*p, fmt.Sprintf(format, value))
	}
}

// qualified writes a name with its namespace and group, unless both are the defaults.
func qualified(namespace, group, name string) string {
	if namespace == "public" && group == "DEFAULT_GROUP" {
		return name
	}
	return strings.TrimRight(namespace+"/"+group+"/"+name, "/")
}
