package drain

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

const (
	// handover is how long before it closes a connection an SDK may open the next.
	handover = 2 * time.Second
	// Connections of one application that open within startTogether are taken for
	// two processes, even if the first is never heard again.
	startTogether = 10 * time.Second
)

// A holder is a subscriber, or one that was, with the node that tells of it.
type holder struct {
	naming.Holder
	node string
	// partial is set if that node tells only when it last had any list, not since when.
	partial bool
	// anyApp is set if only its host is known.
	anyApp bool
	// before is the connection that it replaces, which is then replaced.
	before   *holder
	replaced bool
}

// programsOf makes one holder of all that the nodes know of each program: a
// poller may ask another node each time, and a subscriber may have reconnected.
// They are returned oldest first, those that were replaced included.
func programsOf(all []*holder) (programs []*holder) {
	type poller struct{ ip, app, conn, clusters string }
	pollers, left := map[poller]*holder{}, map[string][]*holder{}
	slices.SortStableFunc(all, func(a, b *holder) int {
		return cmp.Or(cmp.Compare(b.Since, a.Since), cmp.Compare(a.Client.IP, b.Client.IP), cmp.Compare(a.Client.ConnID, b.Client.ConnID))
	})
	for _, h := range all {
		ip := h.Client.IP
		if h.Via.Polls() {
			id := poller{ip, h.Client.App, h.Client.ConnID, h.Clusters}
			if first := pollers[id]; first != nil {
				first.merge(h)
				continue
			}
			pollers[id] = h
		} else if i := slices.IndexFunc(left[ip], h.replaces); i >= 0 {
			h.before, left[ip][i].replaced = left[ip][i], true
			left[ip] = slices.Delete(left[ip], i, i+1)
		}
		if h.Left != "" {
			left[ip] = append(left[ip], h)
		}
		programs = append(programs, h)
	}
	return programs
}

// merge adds what another node knows of the same poller. Its latest poll counts.
func (h *holder) merge(other *holder) {
	since, without := max(h.Since, other.Since), time.Duration(0)
	for _, each := range []*holder{h, other} {
		if len(each.Has) == 0 {
			without = max(without, each.Without)
		}
	}
	if other.Age < h.Age {
		*h = *other
	}
	h.Since, h.Without = since, without
}

// replaces reports whether h is the same program as old, on a later connection.
// SDKs send nothing that names their process, so host, application and time must do.
func (h *holder) replaces(old *holder) bool {
	if !old.anyApp && (h.Client.App != old.Client.App || h.Via != old.Via || h.Clusters != old.Clusters) {
		return false
	}
	afterLastWord := h.Since < old.Quiet && h.Since < old.Since-startTogether
	if old.Left == eviction.Mute {
		return afterLastWord || h.Since <= old.Gone
	}
	// One that stayed away for longer has ended, and this is a new process.
	return (afterLastWord || h.Since <= old.Gone+handover) && old.Gone-h.Since < naming.ReturnTime
}
