package lock_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable/durabletest"
	"github.com/rollcall-registry/rollcall/internal/lock"
)

func TestLocksOnTwoNodesAgreeWithAPlainMap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 4
		var group durabletest.Group
		log := group.Add()
		tables := []*lock.Table{lock.New(log, limit, nil), lock.New(group.Add(), limit, nil)}
		random, until, refusals := rand.New(rand.NewPCG(1, 2)), map[string]time.Time{}, 0
		for range 3000 {
			table, name := tables[random.IntN(2)], fmt.Sprint(random.IntN(8))
			time.Sleep(time.Duration(random.IntN(2)) * time.Second)
			for name, end := range until {
				if !time.Now().Before(end) {
					delete(until, name)
				}
			}
			_, held := until[name]
			if random.IntN(4) == 0 {
				released, err := table.Release(t.Context(), name, "")
				require.NoError(t, err)
				require.True(t, released || !held)
				delete(until, name)
				continue
			}
			lasting := time.Duration(random.IntN(10)) * time.Second
			taken, err := table.Acquire(t.Context(), name, "", lasting)
			if !held && len(until) == limit {
				require.Equal(t, fault.TooLarge, fault.KindOf(err))
				refusals++
				continue
			}
			require.NoError(t, err)
			require.Equal(t, !held, taken)
			if taken {
				until[name] = time.Now().Add(lasting)
			}
		}
		require.Positive(t, refusals)
		require.NoError(t, log.View(func(r durable.Reader) error {
			names, err := durable.Bucket[string]("lock.expiry").List(r, "")
			require.LessOrEqual(t, len(names), limit, nil)
			return err
		}))
	})
}

func TestAUsersLockIsKeptFromOtherUsers(t *testing.T) {
	table := lock.New(durabletest.NewLog(), lock.MaxHeld, nil)
	_, err := table.Acquire(t.Context(), "job", "cart", time.Hour)
	require.NoError(t, err)
	_, err = table.Release(t.Context(), "job", "payment")
	require.ErrorIs(t, err, lock.ErrNotHolder)
	for _, want := range []bool{true, false} {
		released, err := table.Release(t.Context(), "job", "cart")
		require.NoError(t, err)
		require.Equal(t, want, released)
	}
}

func TestANodeWithoutAQuorumGivesNoAnswer(t *testing.T) {
	log := durabletest.NewLog()
	table := lock.New(log, lock.MaxHeld, nil)
	_, err := table.Acquire(t.Context(), "held", "", time.Hour)
	require.NoError(t, err)
	log.CutOff.Store(true)
	for _, name := range []string{"held", "free"} {
		_, err = table.Acquire(t.Context(), name, "", time.Hour)
		require.ErrorIs(t, err, durable.ErrNoQuorum)
	}
}
