package migrate_test

import (
	"crypto/md5"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

type clientRow struct {
	IP                            string
	Provides, Subscribes, Listens []string
}

// users returns the addresses on Nacos that do something with a name.
func (m *move) users(name string, does func(clientRow) []string) (ips []string) {
	var status struct{ Old []clientRow }
	require.NoError(m.t, json.Unmarshal([]byte(m.fresh.node.Run("bridge", "status", "--json", "--from", m.old.addr)), &status))
	for _, c := range status.Old {
		if slices.Contains(does(c), "public/"+harness.Group+"/"+name) {
			ips = append(ips, c.IP)
		}
	}
	return ips
}

// waitProviders waits until the status names exactly these apps on Nacos.
func (m *move) waitProviders(service string, apps ...*app) {
	m.t.Helper()
	var want []string
	for _, a := range apps {
		want = append(want, a.IP)
	}
	harness.Eventually(m.t, "the providers on Nacos", func() error {
		return harness.Same(m.users(service, func(c clientRow) []string { return c.Provides }), want)
	})
}

func TestAFleetMovesHalfAtATimeAndComesBack(t *testing.T) {
	m := newMove(t)
	service, dataID := "orders"+m.suffix, "orders.yaml"+m.suffix
	m.old.publish(dataID, "step: 0")
	f := startFleet(t, m.old, service)
	require.Zero(t, m.migrate().code)
	m.fresh.waitConfig(dataID, "step: 0")
	b := m.newBridge().start()
	m.fresh.waitList(service, f.addrs())
	b.says(0, "clients still on Nacos", f.apps[0].IP)

	f.moveHalf(m.old, m.fresh)
	m.waitProviders(service, f.apps[:2]...)
	require.NotEmpty(t, m.users(service, func(c clientRow) []string { return c.Subscribes }))
	listener := gosdk.Listen(t, gosdk.Config(t, []string{m.fresh.addr}, gosdk.As(harness.AdminUser, m.fresh.password)), dataID)
	m.old.publish(dataID, "step: 1")
	listener.Wait("step: 1")

	f.moveHalf(m.old, m.fresh)
	m.waitProviders(service)
	require.Zero(t, b.Terminate())
	b.start("--configs", "to-nacos")
	m.fresh.publish(dataID, "step: 2")
	m.old.waitConfig(dataID, "step: 2")
	if m.old.major > 1 {
		gosdk.Listen(t, gosdk.Config(t, []string{m.old.addr}, gosdk.As(harness.AdminUser, m.old.password)), dataID)
		harness.Eventually(t, "a listener on Nacos", func() error {
			if len(m.users(dataID, func(c clientRow) []string { return c.Listens })) == 0 {
				return errors.New("there is none")
			}
			return nil
		})
	}

	f.moveHalf(m.fresh, m.old)
	f.moveHalf(m.fresh, m.old)
	m.waitProviders(service, f.apps...)
	m.fresh.waitList(service, f.addrs())
	m.old.waitList(service, f.addrs())
	f.requireNoFailure()
}

// stays requires that both servers list the whole fleet all through a time.
func (m *move) stays(f *fleet, span time.Duration) {
	m.t.Helper()
	for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
		require.NoError(m.t, m.old.lists(f.service, f.addrs()), "Nacos")
		require.NoError(m.t, m.fresh.lists(f.service, f.addrs()), "Rollcall")
	}
}

func TestTheBridgeIsKilledAndCutOffMidMove(t *testing.T) {
	parallelUnlessShared(t)
	for _, direction := range []string{"to-rollcall", "to-nacos"} {
		t.Run(direction, func(t *testing.T) {
			m := newMove(t)
			leading, following := m.old, m.fresh
			if direction == "to-nacos" {
				leading, following = following, leading
			}
			service, leaver := "orders"+m.suffix, "leaver"+m.suffix
			changed, deleted, edited, added := "changed"+m.suffix, "deleted"+m.suffix, "edited"+m.suffix, "added"+m.suffix
			for _, dataID := range []string{changed, deleted, edited} {
				m.old.publish(dataID, "first")
			}
			f := startFleet(t, m.old, service)
			require.Zero(t, m.migrate().code)
			// Each server has an instance that will leave while the bridge is down.
			leavers := map[*server]*harness.Provider{m.old: harness.NewProvider(t), m.fresh: harness.NewProvider(t)}
			for on, p := range leavers {
				on.must("POST /v1/ns/instance", instanceKey(leaver, p, "metadata", "preserved.heart.beat.timeout=600000,preserved.ip.delete.timeout=600000")...)
			}
			args := []string{"--configs", direction, "--settle", "20s"}
			b := m.newBridge().start(args...)
			for on := range leavers {
				on.waitList(leaver, []string{leavers[m.old].Addr, leavers[m.fresh].Addr})
			}
			m.fresh.waitList(service, f.addrs())
			f.moveHalf(m.old, m.fresh)
			leading.publish(changed, "before the kill")
			following.waitConfig(changed, "before the kill")
			harness.Eventually(t, "the state to be saved", func() error { return b.remembers(md5Of("before the kill")) })

			b.Kill()
			for on, p := range leavers {
				on.must("DELETE /v1/ns/instance", instanceKey(leaver, p)...)
			}
			leading.publish(changed, "while it was dead")
			leading.publish(added, "new")
			leading.must("DELETE /v1/cs/configs", configKey(deleted)...)
			following.publish(edited, "by hand")
			leading.publish(edited, "second")
			m.stays(f, 40*time.Second) // An ordinary instance without beats is gone after 35 s.

			b.start(args...)
			m.old.waitList(leaver, nil)
			m.fresh.waitList(leaver, nil)
			following.waitConfig(changed, "while it was dead")
			following.waitConfig(added, "new")
			following.waitConfig(deleted, "")
			b.says(0, "edited on the target", edited)

			for _, l := range []*line{b.toOld, b.toNew} {
				from := len(b.log.String())
				l.cut.Store(true)
				b.says(from, "cannot be read")
				leading.publish(changed, "while cut off from "+l.url)
				m.stays(f, 2*time.Second)
				b.Kill()
				from = len(b.log.String())
				b.start(args...).says(from, "cannot be read")
				m.stays(f, 3*time.Second)
				following.waitConfig(added, "new")
				l.cut.Store(false)
				following.waitConfig(changed, "while cut off from "+l.url)
				harness.Eventually(t, "the state to be saved", func() error { return b.remembers(md5Of("while cut off from " + l.url)) })
			}

			f.moveHalf(m.old, m.fresh)
			following.waitConfig(edited, "by hand")
			leading.waitConfig(edited, "second")
			f.requireNoFailure()
		})
	}
}

// remembers returns an error until the state file has that word.
func (b *bridge) remembers(word string) error {
	text, err := os.ReadFile(b.stateFile)
	if err == nil && !strings.Contains(string(text), word) {
		err = errors.New("it is not there")
	}
	return err
}

func TestWhatChangesLaterFollowsThroughTwoBridges(t *testing.T) {
	m := newMove(t)
	first, second := m.newBridge().start(), m.newBridge().start()
	first.says(0, "the bridge runs")
	namespace, service, database := "shop"+m.suffix, "cart"+m.suffix, "database"+m.suffix
	in := []string{"namespaceId", namespace}
	m.old.createNamespace(namespace)
	m.old.publish("cart.yaml", "a: 1\r\n", "tenant", namespace)
	m.fresh.waitConfig("cart.yaml", "a: 1\r\n", "tenant", namespace)
	require.Contains(t, m.fresh.node.Run("namespace", "list"), "of the shop")

	const lasting = `{"preserved.heart.beat.timeout":"600000","preserved.ip.delete.timeout":"600000","zone":"北京 a&b"}`
	for _, way := range [][2]*server{{m.old, m.fresh}, {m.fresh, m.old}} {
		from, to, p := way[0], way[1], harness.NewProvider(t)
		register := func(more ...string) {
			from.must("POST /v1/ns/instance", instanceKey(service, p, slices.Concat(in, []string{"metadata", lasting}, more)...)...)
		}
		shows := func(what string, check func([]host) bool) {
			harness.Eventually(t, what+" on "+to.addr, func() error {
				if hosts, err := to.hosts(service, in...); err != nil || !check(hosts) {
					return fmt.Errorf("got %+v, %w", hosts, err)
				}
				return nil
			})
		}
		register("weight", "2.5")
		shows("the instance", func(h []host) bool { return len(h) == 1 && h[0].Weight == 2.5 && h[0].Metadata["zone"] == "北京 a&b" })
		register("weight", "7")
		shows("the new weight", func(h []host) bool { return len(h) == 1 && h[0].Weight == 7 })
		register("enabled", "false")
		shows("no disabled instance", func(h []host) bool { return len(h) == 0 })
		register()
		to.waitList(service, []string{p.Addr}, in...)
		from.must("DELETE /v1/ns/instance", instanceKey(service, p, in...)...)
		to.waitList(service, nil, in...)

		// A persistent instance may be deregistered on either server.
		from.must("POST /v1/ns/instance", instanceKey(database, p, "ephemeral", "false")...)
		to.waitList(database, []string{p.Addr})
		for _, b := range []*bridge{first, second} {
			harness.Eventually(t, "the bridges to know it", func() error { return b.remembers(p.Addr) })
		}
		to.must("DELETE /v1/ns/instance", instanceKey(database, p, "ephemeral", "false")...)
		from.waitList(database, nil)
	}
	time.Sleep(3 * time.Second) // A loop would bring something back within two rounds.
	for _, on := range []*server{m.old, m.fresh} {
		on.waitList(service, nil, in...)
		on.waitList(database, nil)
	}
}

func TestASideThatComesBackEmptyEmptiesNothing(t *testing.T) {
	m := newMove(t)
	service, database, dataID := "orders"+m.suffix, "database"+m.suffix, "orders.yaml"+m.suffix
	p, db := harness.NewProvider(t), harness.NewProvider(t)
	// Rollcall is the one to be wiped, since a real Nacos cannot be from here.
	gosdk.Register(t, gosdk.Naming(t, []string{m.fresh.addr}, gosdk.As(harness.AdminUser, m.fresh.password)), service, p)
	m.fresh.must("POST /v1/ns/instance", instanceKey(database, db, "ephemeral", "false")...)
	m.fresh.publish(dataID, "precious")
	b := m.newBridge().start("--configs", "to-nacos", "--settle", "10m")
	m.old.waitList(service, []string{p.Addr})
	m.old.waitList(database, []string{db.Addr})
	m.old.waitConfig(dataID, "precious")
	harness.Eventually(t, "the state to be saved", func() error { return errors.Join(b.remembers(md5Of("precious")), b.remembers(db.Addr)) })

	m.fresh.node.Kill()
	require.NoError(t, os.RemoveAll(m.fresh.node.DataDir))
	m.fresh.node.Args = append(m.fresh.node.Args, "--grpc-listen", harness.IP()+":9848") // So the SDK cannot return.
	m.fresh.node.Start()
	b.says(0, "history has no deletion", dataID)
	b.says(0, "may have restarted", database)
	time.Sleep(3 * time.Second) // A wrong removal would show by now.
	require.NoError(t, m.old.lists(service, []string{p.Addr}))
	require.NoError(t, m.old.lists(database, []string{db.Addr}))
	m.old.waitConfig(dataID, "precious")

	// Once clients have had their time to return, the mirror goes.
	b.Kill()
	b.start("--configs", "to-nacos", "--settle", "1s")
	m.old.waitList(service, nil)
	require.NoError(t, m.old.lists(database, []string{db.Addr}))
}

func md5Of(content string) string { return fmt.Sprintf("%x", md5.Sum([]byte(content))) }
