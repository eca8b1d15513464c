package naming_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable/durabletest"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer/peertest"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

func TestALaterEditOverrulesOnlyTheFieldsThatItNames(t *testing.T) {
	inFleet(t, 3, func(t *testing.T, f *fleet) {
		f.connect(2).register(instance(1, true), instance(2, true), instance(3, true))
		f.keep(0, 1, disabled, 0)
		f.serves("2*1", "3*1")
		f.isolate(1, true)
		require.NoError(t, f.nodes[1].Overrides.Save(t.Context(), []naming.Location{located(1)}, naming.EditChange{Undo: true}))
		f.put(1, 2, enabled.Then(weight(5)))
		f.keep(1, 3, disabled.Then(weight(5)), 0)
		wait(time.Second)
		f.keep(0, 1, weight(9), 0)
		f.keep(0, 2, weight(9), 0)
		f.keep(0, 3, enabled, 0)
		f.isolate(1, false)
		wait(3 * time.Second)
		f.serves("1*9", "2*9", "3*5")
	})
}

// A slowLog is that of a proposer whose clock is a minute behind the others.
type slowLog struct{ durable.Log }

type slowTx struct{ durable.Tx }

func (tx slowTx) Time() time.Time { return tx.Tx.Time().Add(-time.Minute) }

func (l slowLog) Handle(kind string, apply durable.Apply) {
	l.Log.Handle(kind, func(tx durable.Tx, payload []byte) ([]byte, error) { return apply(slowTx{tx}, payload) })
}

// lastSave is a journal whose every save is whole.
type lastSave struct{ news chan ephemeral.News }

func (j lastSave) Load() (ephemeral.News, bool, error) {
	select {
	case news := <-j.news:
		return news, true, nil
	default:
		return ephemeral.News{}, false, nil
	}
}

func (lastSave) Cursors() []distro.Cursor { return nil }

func (j lastSave) Save(news ephemeral.News) error {
	_, _, err := j.Load()
	j.news <- news
	return err
}

func TestALaterDecisionHoldsOnASlowClockAndAfterARestart(t *testing.T) {
	for name, move := range methods {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, group := &fleet{t: t, network: peertest.NewNetwork()}, new(durabletest.Group)
				journal := lastSave{make(chan ephemeral.News, 1)}
				f.logs = []*durabletest.Log{group.Add(), new(durabletest.Group).Add()}
				f.nodes = []*naming.Service{
					f.start(f.network.Join(id(0)), f.logs[0], func(o *naming.Options) { o.Log, o.Journal = slowLog{o.Log}, journal }),
					f.start(f.network.Join(id(1)), f.logs[1]),
				}
				wait(time.Second)
				f.connect(1).register(instance(1, true), instance(2, true))
				wait(time.Second)
				f.isolate(1, true)
				move(f, 1, 1, true)
				move(f, 1, 2, true)
				wait(time.Second)
				move(f, 0, 2, true)
				move(f, 0, 2, false)
				wait(time.Second)

				// The leader starts anew, and is the first to hear from the node that was cut off.
				saved := lastSave{make(chan ephemeral.News, 1)}
				saved.news <- <-journal.news
				restarted := f.start(f.network.Join(id(2)), new(durabletest.Group).Add(), func(o *naming.Options) { o.Journal = saved })
				f.nodes = append(f.nodes, restarted)
				f.network.SetLink(id(0), id(2), false)
				wait(10 * time.Second)
				f.nodeServes(2, "2*1")
			})
		})
	}
}
