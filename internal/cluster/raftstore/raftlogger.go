package raftstore

import (
	"log/slog"
	"slices"

	"github.com/hashicorp/go-hclog"
)

// routineErrors are what Raft says while a node is down, during an election, or
// before it sends a snapshot. The cluster reports a lost link, once.
var routineErrors = []string{
	"failed to heartbeat to", "failed to appendEntries to", "failed to make requestVote RPC",
	"peer has newer term, stopping replication", "failed to get log",
}

// raftLogger passes Raft's errors on, and the rest of its talk as debug lines.
type raftLogger struct {
	hclog.Logger
	out *slog.Logger
}

func newRaftLogger(out *slog.Logger) hclog.Logger {
	return raftLogger{Logger: hclog.NewNullLogger(), out: out.With("part", "raft")}
}

func (l raftLogger) Info(message string, args ...any) { l.out.Debug(message, args...) }
func (l raftLogger) Warn(message string, args ...any) { l.out.Debug(message, args...) }

func (l raftLogger) Error(message string, args ...any) {
	if slices.Contains(routineErrors, message) {
		l.out.Debug(message, args...)
		return
	}
	l.out.Warn(message, args...)
}
