package store

import (
	"log/slog"
	"slices"

	"github.com/hashicorp/go-hclog"
)

// unreachableNoise is what Raft repeats several times a second while a node is
// down. The cluster reports a lost link once.
var unreachableNoise = []string{
	"failed to heartbeat to", "failed to appendEntries to", "failed to make requestVote RPC",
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
	if slices.Contains(unreachableNoise, message) {
		l.out.Debug(message, args...)
		return
	}
	l.out.Warn(message, args...)
}
