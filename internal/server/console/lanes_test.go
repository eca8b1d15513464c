package console

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func TestALaneFollowsTheEventsAndEndsInThePresent(t *testing.T) {
	now := time.Now()
	event := func(minutesAgo int, kind timeline.Kind, address string) timeline.Event {
		return timeline.Event{Time: now.Add(-time.Duration(minutesAgo) * time.Minute), Kind: kind, Instance: address}
	}
	instance := func(port int, drained bool) inspect.InstanceReport {
		return inspect.InstanceReport{Drained: drained, Instance: catalog.Instance{
			Place: catalog.Place{Addr: catalog.Addr{IP: "127.0.0.2", Port: port}}, Weight: 1, Healthy: true, Enabled: true,
		}}
	}
	drawn := drawLanes([]timeline.Event{
		event(300, timeline.Removed, "127.0.0.2:4"), event(200, timeline.Registered, "127.0.0.2:1"),
		event(80, timeline.Held, "127.0.0.2:1"), event(60, timeline.Unhealthy, "127.0.0.2:1"), event(50, timeline.Removed, "127.0.0.2:1"),
		event(10, timeline.Drained, "127.0.0.2:3"),
	}, []inspect.InstanceReport{instance(2, false), instance(3, true)}, 100*time.Minute, now)

	var spans [][]span
	for _, l := range drawn.Lanes {
		spans = append(spans, l.Spans)
	}
	assert.Equal(t, [][]span{
		{{serving, 0, 90}, {drained, 90, 10}},
		{{serving, 0, 100}},
		{{serving, 0, 20}, {held, 20, 20}, {unhealthy, 40, 10}},
	}, spans)
}
