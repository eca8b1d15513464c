package ops

import (
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/push/fuzzy"
)

// OpenWatches starts the fuzzy watches of a connection, whose pushes go to sink. It grants nothing.
func (o *Ops) OpenWatches(sink fuzzy.Sink) *fuzzy.Session { return o.domain.Names.Open(sink) }

// NameWatch starts or renews a fuzzy watch of a connection, or cancels it.
type NameWatch struct {
	fuzzy.Request
	Session *fuzzy.Session
	Cancel  bool
}

// WatchNames tells a connection of the services or configs that its user may read.
var WatchNames = declareChange(Spec{Access: Filtered, ForApplications: true}, func(c call, in NameWatch) error {
	err := in.Pattern.Check()
	if err == nil && c.who.Name() == "" { // Where refusals are only observed, a caller without a login goes on the report.
		err = c.who.Require(auth.Read, auth.Resource(in.Pattern))
	}
	switch {
	case err != nil:
		return err
	case in.Cancel:
		in.Session.Cancel(in.Pattern)
		return nil
	}
	who := c.who // The watch outlives the call.
	return c.Names.Watch(c, in.Session, in.Request, func(key fuzzy.Key) bool { return who.Can(auth.Read, key) })
})
