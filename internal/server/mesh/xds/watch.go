package xds

import (
	"maps"
	"slices"
	"strconv"

	"github.com/rollcall-registry/rollcall/internal/base/clip"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/model"
)

// maxFlights bounds the responses of one type that are remembered until their ack.
const maxFlights = 32

// A watch is one stream's interest in one type of resource.
type watch struct {
	stream  *stream
	typeURL string
	kind    kind
	// named is set once the client has named anything; from then on an empty list
	// no longer means all.
	wildcard, named bool
	names           map[string]struct{}
	sent            map[string]*delivery
	nonce           string
	// flights are the responses with endpoints that await an ack, oldest first.
	flights []flight
}

// A delivery is what the client was sent under one name.
type delivery struct {
	// version is empty if it must be answered whatever there is.
	version  string
	resource *resource
	acked    bool
	// tracker makes the client a subscriber of the service behind tracked.
	tracker *naming.Tracker
	tracked *model.Host
}

type flight struct {
	nonce     string
	resources []*resource
}

// found maps names to what exists under them now, or to nil.
type found map[string]*resource

func (f found) present() found {
	present := maps.Clone(f)
	maps.DeleteFunc(present, func(_ string, r *resource) bool { return r == nil })
	return present
}

func newWatch(st *stream, r request, kind kind) *watch {
	w := &watch{stream: st, typeURL: r.typeURL, kind: kind, names: map[string]struct{}{}, sent: map[string]*delivery{}}
	for name, version := range r.has {
		w.sent[name] = &delivery{version: version, acked: true}
	}
	return w
}

// subscribe applies a request's names. It returns those that need an answer, or
// that all do.
func (w *watch) subscribe(r request, first bool) (added []string, all bool) {
	wanted := make(map[string]bool, len(r.subscribe))
	for _, name := range r.subscribe {
		wanted[name] = true
	}
	if !w.stream.delta {
		r.unsubscribe = slices.DeleteFunc(slices.Collect(maps.Keys(w.names)), func(name string) bool { return wanted[name] })
	}
	for _, name := range r.unsubscribe {
		delete(w.names, name)
	}
	for name := range wanted {
		_, had := w.names[name]
		w.names[name] = struct{}{}
		// A delta client may have dropped what it names again; not so what it says it has.
		if name != "*" && (!had || w.stream.delta) && r.has[name] == "" {
			w.owe(name)
			added = append(added, name)
		}
	}
	before := w.wildcard
	if first && w.stream.delta && len(wanted) == 0 {
		w.names["*"] = struct{}{} // In delta it lasts until it is unsubscribed.
	}
	w.named = w.named || len(w.names) > 0
	_, star := w.names["*"]
	w.wildcard = w.kind.all != nil && (star || !w.named)
	w.dropUnwanted(r.unsubscribe, first || before && !w.wildcard)
	return added, first || w.wildcard && !before
}

func (w *watch) dropUnwanted(names []string, all bool) {
	if all {
		names = slices.Collect(maps.Keys(w.sent))
	}
	for _, name := range names {
		if !w.wants(name) {
			w.forget(name)
		}
	}
}

func (w *watch) wants(name string) bool {
	_, named := w.names[name]
	return w.wildcard || named
}

func (w *watch) owe(name string) {
	if w.sent[name] == nil {
		w.sent[name] = &delivery{}
	}
	w.sent[name].version = ""
}

func (w *watch) forget(name string) {
	if d := w.sent[name]; d != nil && d.tracker != nil {
		d.tracker.Close()
	}
	delete(w.sent, name)
}

// lookUp finds those of names that the client wants.
func (w *watch) lookUp(names []string) found {
	now := found{}
	for _, name := range names {
		if name != "*" && w.wants(name) {
			now[name] = w.kind.one(w.stream, name)
		}
	}
	return now
}

// everything finds all that the client wants or has.
func (w *watch) everything() found {
	now := found{}
	for name := range w.sent {
		now[name] = nil
	}
	maps.Copy(now, w.lookUp(slices.Collect(maps.Keys(w.names))))
	if w.wildcard {
		for _, r := range w.kind.all(w.stream) {
			now[r.name] = r
		}
	}
	return now
}

// sync sends what differs from what was sent before. What the client rejected is
// therefore not repeated.
func (w *watch) sync(now found, evenIfSame bool) error {
	var changed, tracked []*resource
	var removed []string
	for name, r := range now {
		d := w.sent[name]
		switch {
		case r == nil && d == nil:
			continue
		case r == nil:
			w.forget(name)
			removed = append(removed, name)
			continue
		case d == nil:
			d = &delivery{}
			w.sent[name] = d
		}
		if d.version != r.version {
			d.version, d.acked, changed = r.version, false, append(changed, r)
			if r.host != nil {
				tracked = append(tracked, r)
			}
		}
		w.track(d, r)
	}
	// In state of the world, only a complete response can say that something is gone.
	if !evenIfSame && len(changed) == 0 && (len(removed) == 0 || !w.stream.delta && !w.kind.complete) {
		return nil
	}
	w.stream.nonces++
	w.nonce = strconv.FormatUint(w.stream.nonces, 10)
	if len(tracked) > 0 {
		w.flights = append(w.flights[max(0, len(w.flights)+1-maxFlights):], flight{w.nonce, tracked})
	}
	w.stream.sent.Inc()
	return w.stream.send(w, changed, removed)
}

// track keeps a delivery's subscription on the service that r comes from. A change
// of the service that leaves r as it was needs no new ack.
func (w *watch) track(d *delivery, r *resource) {
	if d.tracker != nil && (r.host == nil || r.host.Key() != d.tracked.Key()) {
		d.tracker.Close()
		d.tracker = nil
	}
	if d.tracker == nil && r.host != nil {
		d.tracker = w.stream.opts.Model.Track(r.host, w.stream.client)
	}
	if d.tracker != nil && d.acked && d.tracked != r.host {
		d.tracker.Has(r.host.View())
	}
	d.resource, d.tracked = r, r.host
}

// settle takes an ack or a rejection. Either also answers the responses before it.
func (w *watch) settle(r request) {
	if r.rejected {
		w.stream.nacks.Inc()
		w.stream.opts.Logger.Warn("an xDS client rejected a response", "client", w.stream.client.App, "type", w.typeURL, "error", clip.Start(r.why, 1000))
	}
	answered := slices.IndexFunc(w.flights, func(f flight) bool { return f.nonce == r.nonce })
	if r.nonce == w.nonce {
		answered = len(w.flights) - 1
	}
	for _, f := range w.flights[:answered+1] {
		for i := 0; !r.rejected && i < len(f.resources); i++ {
			w.confirm(f.resources[i])
		}
	}
	w.flights = w.flights[answered+1:]
}

func (w *watch) confirm(r *resource) {
	d := w.sent[r.name]
	if d == nil || d.tracker == nil || d.tracked.Key() != r.host.Key() {
		return
	}
	d.acked = d.version == r.version
	if d.acked {
		r = d.resource // The same bytes, perhaps of a later view.
	}
	d.tracker.Has(r.host.View())
}
