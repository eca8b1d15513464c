package bridge

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

const (
	// longestRenewal is well below the 3 minutes after which Nacos 2 and 3 drop an
	// address without heartbeats, whatever its metadata asks for.
	longestRenewal = 30 * time.Second
	// fewestCommon is the least number of addresses whose loss at once is doubted.
	fewestCommon = 10
)

// marked returns a registration as the other server is to have it.
func marked(i importer.Registration, origin string, outlive time.Duration) importer.Registration {
	millis := strconv.FormatInt(outlive.Milliseconds(), 10)
	metadata := map[string]string{}
	maps.Copy(metadata, i.Metadata)
	metadata[nacosclient.MirrorKey], metadata["preserved.heart.beat.timeout"], metadata["preserved.ip.delete.timeout"] = origin, millis, millis
	delete(metadata, catalog.BeatIntervalKey) // It must not be longer than the timeouts.
	i.Metadata, i.Ephemeral, i.Held, i.Edit = metadata, true, false, catalog.Edit{}
	return i
}

// A mirroring keeps the ephemeral instances of one server registered on the other.
// It decides, and has no clock or socket.
type mirroring struct {
	// origin marks its mirrors. Those with another mark belong to another bridge:
	// it renews and removes one only if it has seen the original itself.
	origin          string
	outlive, settle time.Duration
	mirrors         map[spot]*mirror
	// doubtUntil is the end of the doubt that a common loss began.
	doubtUntil time.Time
}

type mirror struct {
	want importer.Registration
	// sent is what this bridge last registered, if it still stands.
	sent *importer.Registration
	// seenIn and placedIn are the since of the source when it last had the
	// original, and of the target when it last had the mirror.
	seenIn, placedIn int64
	// present is whether the last reading of the source had the original.
	present bool
	// doubted is set if it went in a common loss.
	doubted bool
	renewAt time.Time
	attempt attempt
}

// plan returns what to do on the server that to shows. from may be nil.
func (m *mirroring) plan(now time.Time, from, to *view, found problems) (actions []action) {
	m.learn(now, from, to)
	for at, e := range m.mirrors {
		if !to.covers(at) {
			continue
		}
		a, keep := m.decide(now, at, e, from, to)
		if !keep {
			delete(m.mirrors, at)
			continue
		}
		if a.verb == "" {
			continue
		}
		a.at = at
		due := e.attempt.due(now, a, found)
		if !due {
			continue
		}
		a.due = e.renewAt
		a.done = func(err error) { m.record(now, e, a, to.since, err) }
		actions = append(actions, a)
	}
	return actions
}

// learn takes in what the source has, and the mirrors that an earlier run left.
func (m *mirroring) learn(now time.Time, from, to *view) {
	if from != nil {
		m.noteLosses(now, from)
		for at, native := range from.natives {
			e := m.mirrors[at]
			if e == nil {
				e = &mirror{}
				m.mirrors[at] = e
			}
			e.want, e.seenIn, e.present, e.doubted = marked(native, m.origin, m.outlive), from.since, true, false
		}
	}
	for at, listed := range to.mirrors {
		if m.mirrors[at] == nil && listed.Metadata[nacosclient.MirrorKey] == m.origin {
			m.mirrors[at] = &mirror{want: marked(listed, m.origin, m.outlive)}
		}
		if e := m.mirrors[at]; e != nil {
			e.placedIn = to.since
		}
	}
}

// noteLosses doubts a source that loses most of its addresses at once without
// having restarted: its clients are then more likely cut off from it than dead.
func (m *mirroring) noteLosses(now time.Time, from *view) {
	var lost []*mirror
	had, gone := map[catalog.Addr]bool{}, map[catalog.Addr]bool{}
	for at, e := range m.mirrors {
		if !e.present || !from.covers(at) {
			continue
		}
		had[at.addr] = true
		_, e.present = from.natives[at]
		if !e.present && e.seenIn == from.since {
			lost, gone[at.addr] = append(lost, e), true
		}
	}
	if len(gone) >= fewestCommon && 2*len(gone) > len(had) {
		m.doubtUntil = now.Add(m.settle)
	}
	for _, e := range lost {
		e.doubted = now.Before(m.doubtUntil)
	}
}

// decide returns the next action for one mirror, if any, and whether to go on knowing it.
func (m *mirroring) decide(now time.Time, at spot, e *mirror, from, to *view) (a action, keep bool) {
	listed, mirrored := to.mirrors[at]
	original, present := from.native(at)
	if there, both := to.native(at); both && (alive(there) || !present || !alive(original)) {
		// Only a mirror that is listed is removed: beats share its registration.
		e.sent = nil
		if !mirrored {
			return action{}, present
		}
		return action{verb: deregister, instance: listed}, true
	}
	// An absence counts if the source has lost nothing since it had the original,
	// or if clients have had time to return to it.
	absent := !present && from.covers(at) && (e.seenIn == from.since || now.Sub(time.UnixMilli(from.since)) >= m.settle)
	doubted := absent && e.doubted && now.Before(m.doubtUntil)
	switch {
	case absent && !doubted:
		if !mirrored {
			listed = e.want // Nacos lists a registration only after a moment.
		}
		return action{verb: deregister, instance: listed}, mirrored || e.sent != nil
	case !present && !mirrored && (e.placedIn == to.since || e.placedIn == 0):
		return action{}, false // Somebody who knows better removed it.
	case mirrored && listed.Cluster != e.want.Cluster:
		return action{verb: deregister, instance: listed}, true
	}
	a = e.upkeep(now, listed, mirrored)
	if a.verb == "" && doubted {
		a = action{verb: probe, instance: listed}
	}
	return a, true
}

// upkeep registers or renews a mirror that is wanted. It compares with what was
// sent, since an operator's edit of the mirror hides that.
func (e *mirror) upkeep(now time.Time, listed importer.Registration, mirrored bool) action {
	has := listed
	if e.sent != nil {
		has = *e.sent
	}
	switch due := !now.Before(e.renewAt) || listed.Held; {
	case !mirrored || !sameMirror(has, e.want) || listed.Healthy != e.want.Healthy:
		// What migrate copied as an edit must not outlast a change of the original.
		pinned := listed.Edit.Weight != nil || listed.Edit.Enabled != nil
		return action{verb: register, instance: e.want, adjust: pinned && e.sent != nil && (has.Weight != e.want.Weight || has.Enabled != e.want.Enabled)}
	case due && e.want.Healthy:
		return action{verb: beat, instance: e.want}
	case due: // A beat would make it healthy.
		return action{verb: register, instance: e.want}
	}
	return action{}
}

// sameMirror leaves out the mark, over which two bridges would fight.
func sameMirror(has, want importer.Registration) bool {
	if mark := want.Metadata[nacosclient.MirrorKey]; nacosclient.IsMirror(has) && has.Metadata[nacosclient.MirrorKey] != mark {
		has.Metadata = maps.Clone(has.Metadata)
		has.Metadata[nacosclient.MirrorKey] = mark
	}
	return has.Alike(want)
}

func (m *mirroring) record(now time.Time, e *mirror, a action, targetSince int64, err error) {
	e.attempt.note(now, a, err)
	switch {
	case err != nil:
	case a.verb == deregister:
		e.sent = nil
	case a.verb == probe:
		e.doubted = false
	default:
		// The jitter spreads the renewals of mirrors that were made together.
		period := min(longestRenewal, m.outlive/4)
		e.sent, e.placedIn, e.renewAt = &a.instance, targetSince, now.Add(period/2+rand.N(period/2+1))
	}
}
