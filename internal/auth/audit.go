package auth

import (
	"github.com/rollcall-registry/rollcall/internal/audit"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// The ways to log in, for the audit log.
const (
	wayToken   = "token"    // A name and a secret, for a token.
	waySession = "session"  // The same in the console.
	wayRequest = "per-call" // A name and a secret that come with a call.
)

// noteLogin is where every login and every failed one gets into the audit log. name is who logged
// in, or who failed to if someone vouches for it. What a caller typed is recorded only if it
// names a user, since passwords get typed into that field.
func (s *Service) noteLogin(caller Caller, way, name string, err error) {
	note := audit.Note{Stream: audit.Logins, Remote: caller.Remote.Addr(), App: caller.App}
	note.Event = timeline.Event{Kind: audit.Login, Cause: way, Actor: name}
	if err != nil {
		f := fault.From(err)
		if s.options.Mode == Off || ErrNoCredentials.Is(f) || ErrNotReady.Is(f) {
			return
		}
		// Only the code: the message of an error may quote what was typed.
		note.Stream, note.Kind, note.Cause = audit.Failures, audit.LoginFailed, f.Code
		switch {
		case name != "" || caller.Username == "":
		case s.dir.user(caller.Username) != nil:
			note.Actor = caller.Username
		case s.dir.user(ldapPrefix+caller.Username) != nil:
			note.Actor = ldapPrefix + caller.Username
		default:
			note.Detail = message.NewDetail("audit.unknown-user")
		}
	} else if a := s.dir.user(name); a != nil && a.Trust != nil {
		note.Detail = message.NewDetail("access.jwt-subject", subjectOf(caller.Password))
	}
	s.options.Audit.Note(note)
}
