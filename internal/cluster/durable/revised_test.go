package durable_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable/durabletest"
)

// mixedLog has a member that lacks one kind of command.
type mixedLog struct {
	*durabletest.Log
	lacked   string
	proposed []string
}

func (l *mixedLog) Propose(ctx context.Context, kind string, payload []byte) ([]byte, error) {
	if kind == l.lacked {
		return nil, durable.ErrNotUpgraded
	}
	l.proposed = append(l.proposed, kind+" "+string(payload))
	return l.Log.Propose(ctx, kind, payload)
}

func TestANewFieldEntersTheLogOnlyOnceAllKnowIt(t *testing.T) {
	type command struct {
		New int `json:"new,omitempty"`
	}
	log := &mixedLog{Log: durabletest.NewLog(), lacked: "put-2"}
	put := durable.Revised(log, "put", "put-2", func(_ durable.Tx, c command) (int, error) { return c.New, nil },
		func(c command) (command, bool) { return command{}, c.New != 0 })
	for _, c := range []command{{New: 1}, {New: 2}, {}} {
		_, err := put(t.Context(), c)
		require.NoError(t, err)
		log.lacked = ""
	}
	require.Equal(t, []string{"put {}", `put-2 {"new":2}`, "put {}"}, log.proposed)
}
