package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/link"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
)

const (
	methodHello  = "cluster.hello"
	helloTimeout = 2 * time.Second
	// A seed is greeted often until the node is ready, and now and then later,
	// since a member may turn up there after a move.
	eagerHello   = 100 * time.Millisecond
	routineHello = 2 * time.Second
)

// hello is what two holders of the secret tell each other, cluster or not.
type hello struct {
	entry
	// Run tells a node itself from a copy of its data directory.
	Run      string `json:"run"`
	Cluster  string `json:"cluster,omitempty"`
	Empty    bool   `json:"empty,omitempty"`
	NonVoter bool   `json:"nonVoter,omitempty"`
	// Complete says that the sender has had all of its cluster's data.
	Complete bool              `json:"complete,omitempty"`
	Lineage  raftstore.Lineage `json:"lineage,omitzero"`
	// DataKey is the ID of the sender's.
	DataKey string `json:"dataKey,omitempty"`
	// Commands are the kinds that it knows beyond the basic ones.
	Commands []string `json:"commands,omitempty"`
	// Sees is who answers at the addresses in the sender's --peers, if all do.
	Sees []peer.ID `json:"sees,omitempty"`
	// Called is the entry of --peers that the sender dialled.
	Called *Location `json:"called,omitempty"`
}

// seed is an entry of --peers, and who answered there last.
type seed struct {
	Location
	answer hello
	err    error
}

var (
	errNotAskedYet = errors.New("no answer yet")
	errCopy        = errors.New("a copy of this node's data directory")
)

// seeds finds out who is behind the addresses in --peers. That is how a node
// finds itself, founds a cluster, and finds members that have all moved.
type seeds struct {
	*Cluster
	run string

	mu  sync.Mutex
	all []seed
}

func newSeeds(c *Cluster, locations []Location) *seeds {
	s := &seeds{Cluster: c, run: raftstore.NewID()}
	for _, location := range locations {
		s.all = append(s.all, seed{Location: location, err: errNotAskedYet})
	}
	peer.NewMethod(c.net, methodHello, s.serveHello)
	return s
}

func (s *seeds) snapshot() []seed {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.all)
}

// knows reports whether a node's last greeting named a kind of command.
func (s *seeds) knows(id peer.ID, kind string) bool {
	return slices.ContainsFunc(s.snapshot(), func(seed seed) bool { return seed.answer.ID == id && slices.Contains(seed.answer.Commands, kind) })
}

func (s *seeds) keepGreeting(i int, location Location) {
	client := s.clientAt(location.PeerAddress)
	defer client.Close()
	for pause := eagerHello; ; {
		answer, err := s.greet(s.ctx, client, &location)
		switch {
		case err != nil:
		case answer.Run == s.run:
			s.net.locate(location, listed)
		case answer.ID == s.net.id:
			err = errCopy
		default:
			s.net.learn(answer.ID, fromSeeds, location)
		}
		s.mu.Lock()
		s.all[i].answer, s.all[i].err = answer, err
		s.mu.Unlock()
		if isClosed(s.Ready()) {
			pause = routineHello
		}
		if !clock.Sleep(s.ctx, pause) {
			return
		}
	}
}

// clientAt returns a client for whoever is at a peer address.
func (s *seeds) clientAt(address string) *link.Client {
	return link.NewClient(s.net.trust, "", func() []string { return []string{address} }, s.net.dial)
}

// greetAt greets whoever is at a peer address, once.
func (s *seeds) greetAt(ctx context.Context, address string) (hello, error) {
	client := s.clientAt(address)
	defer client.Close()
	return s.greet(ctx, client, nil)
}

func (s *seeds) greet(ctx context.Context, client *link.Client, called *Location) (answer hello, err error) {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	greeting := s.hello()
	greeting.Called = called
	body, err := json.Marshal(greeting)
	if err != nil {
		return hello{}, err
	}
	if body, err = client.Call(ctx, link.Request{Method: methodHello, Body: body}); err != nil {
		return hello{}, err
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return hello{}, err
	}
	s.succession.meet(answer)
	return answer, nil
}

func (s *seeds) serveHello(_ context.Context, from peer.ID, greeting hello) (hello, error) {
	if greeting.Called != nil {
		s.net.locate(*greeting.Called, called)
	}
	s.net.learn(from, fromItself, greeting.Location)
	s.succession.meet(greeting)
	return s.hello(), nil
}

func (s *seeds) hello() hello {
	// Empty is read first: a node has its cluster's ID before it has an entry.
	empty := s.store.Empty()
	var sees []peer.ID
	if s.store.NeverFounds() == nil { // Nor must another found one with this node.
		sees = answering(s.snapshot())
	}
	return hello{
		entry: entry{ID: s.net.id, Location: s.net.ownLocation()}, Run: s.run, Commands: s.log.further,
		Cluster: s.store.ClusterID(), Empty: empty, NonVoter: s.options.NonVoter, Sees: sees,
		Complete: s.store.Complete(), Lineage: s.succession.own(), DataKey: s.options.Keys.ID(),
	}
}

// answering returns who is behind the seeds, or nil unless all of them answer.
func answering(all []seed) (ids []peer.ID) {
	for _, seed := range all {
		if seed.err != nil {
			return nil
		}
		ids = append(ids, seed.answer.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// locating reports whether a seed that has not answered yet may be this node.
func (s *seeds) locating() bool {
	return !slices.ContainsFunc(s.snapshot(), func(seed seed) bool { return seed.answer.Run == s.run }) && s.unasked()
}

// unasked reports whether the first greeting of some seed is still under way.
func (s *seeds) unasked() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.all, func(seed seed) bool { return errors.Is(seed.err, errNotAskedYet) })
}

// sameCluster lists the other nodes among the seeds that hold this cluster's data.
func (s *seeds) sameCluster() (ids []peer.ID) {
	for _, seed := range s.snapshot() {
		if a := seed.answer; seed.err == nil && !a.Empty && a.Cluster == s.store.ClusterID() && a.ID != s.net.id {
			ids = append(ids, a.ID)
		}
	}
	return ids
}

// unusable describes the seeds that hold the data of another cluster, or that
// cannot be asked.
func (s *seeds) unusable() (foreign, unanswered []string) {
	for _, seed := range s.snapshot() {
		switch {
		case errors.Is(seed.err, errCopy):
			foreign = append(foreign, fmt.Sprintf("%s (%v)", seed.Address, seed.err))
		case seed.err != nil:
			unanswered = append(unanswered, fmt.Sprintf("%s (%v)", seed.Address, seed.err))
		case !seed.answer.Empty && seed.answer.Cluster != s.store.ClusterID():
			foreign = append(foreign, seed.Address)
		}
	}
	return foreign, unanswered
}

// choose gives an empty node a cluster, or says what it is waiting for.
func (s *seeds) choose() error {
	all := s.snapshot()
	clusters := map[string]string{}
	for _, seed := range all {
		if seed.err == nil && !seed.answer.Empty && seed.answer.Lineage.Successor == nil {
			clusters[seed.answer.Cluster] = seed.Address
		}
	}
	if len(clusters) > 1 {
		return fmt.Errorf("%s belong to different clusters: list only one of them in --peers",
			strings.Join(slices.Sorted(maps.Values(clusters)), " and "))
	}
	if err := checkKeys(s.options.Keys, all); err != nil {
		return err
	}
	for cluster := range clusters {
		return s.store.SetClusterID(cluster)
	}
	if err := s.store.NeverFounds(); err != nil {
		return err
	}
	if _, unanswered := s.unusable(); len(unanswered) > 0 {
		return fmt.Errorf("a cluster is founded only when every node in --peers answers: waiting for %s", strings.Join(unanswered, ", "))
	}
	voters, err := founders(all)
	if err != nil {
		return err
	}
	if voters[0] != s.net.id {
		return errors.New("waiting for " + s.net.name(voters[0]) + " to found the cluster")
	}
	if err := s.store.Found(voters...); err != nil {
		return err
	}
	s.record("founded", "", message.New("cluster.founded", s.store.ClusterID(), len(voters)))
	return nil
}

// founders returns the voters of a new cluster. The first of them founds it,
// and since all seeds must see the same nodes, they agree on who that is.
func founders(all []seed) (voters []peer.ID, err error) {
	ids := answering(all)
	for _, seed := range all {
		if seed.err != nil || !seed.answer.Empty || !slices.Equal(seed.answer.Sees, ids) {
			return nil, fmt.Errorf("%s does not see the same nodes: every founding node needs the same --peers", seed.Address)
		}
		if seed.answer.DataKey != all[0].answer.DataKey {
			return nil, fmt.Errorf("%s and %s differ in %s: every founding node needs the same", all[0].Address, seed.Address, seal.KeyVariable)
		}
		if !seed.answer.NonVoter {
			voters = append(voters, seed.answer.ID)
		}
	}
	if len(voters) == 0 {
		return nil, errors.New("every node in --peers is a non-voter")
	}
	slices.Sort(voters)
	return slices.Compact(voters), nil
}
