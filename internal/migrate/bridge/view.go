package bridge

import (
	"strconv"

	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/drain"
)

// sinceKey, in the canary's metadata, is when it was registered, in milliseconds.
const sinceKey = "rollcall.since"

// A spot is an address of a service. Without a connection, only one instance can
// be registered there.
type spot struct {
	service catalog.ServiceKey
	addr    catalog.Addr
}

func (s spot) String() string { return s.service.String() + " " + s.addr.String() }

// A view is one server's instances in one round. It is nil if the server did not answer.
type view struct {
	nacosclient.Snapshot
	// natives are the ephemeral instances that applications registered there.
	natives, mirrors, persistent map[spot]importer.Registration
	// since is when the server's memory began, as far as a bridge knows. It is 0 if
	// the canary is gone.
	since int64
}

func newView(snapshot nacosclient.Snapshot) *view {
	v := &view{Snapshot: snapshot, natives: map[spot]importer.Registration{}, mirrors: map[spot]importer.Registration{}, persistent: map[spot]importer.Registration{}}
	for _, service := range snapshot.Services {
		for _, i := range service.Instances {
			switch at := (spot{service.Key, i.Addr}); {
			case service.Key == drain.BridgeService():
				v.since, _ = strconv.ParseInt(i.Metadata[sinceKey], 10, 64) // Anything else is no canary.
			case !i.Ephemeral:
				prefer(v.persistent, at, i)
			case nacosclient.IsMirror(i):
				prefer(v.mirrors, at, i)
			default:
				prefer(v.natives, at, i)
			}
		}
	}
	return v
}

// prefer keeps the same one of a spot's instances in whatever order they come.
func prefer(all map[spot]importer.Registration, at spot, i importer.Registration) {
	other, taken := all[at]
	if !taken || alive(i) && !alive(other) || alive(i) == alive(other) && fingerprint(i) < fingerprint(other) {
		all[at] = i
	}
}

// alive is false for a registration that may be left from a process that has moved.
func alive(i importer.Registration) bool { return i.Healthy && !i.Held }

func (v *view) covers(at spot) bool { return v != nil && v.Covers(at.service.Namespace) }

// native returns the instance that an application registered at a spot.
func (v *view) native(at spot) (i importer.Registration, found bool) {
	if v != nil {
		i, found = v.natives[at]
	}
	return i, found
}
