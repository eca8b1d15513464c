package fuzzy_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/push"
	"github.com/rollcall-registry/rollcall/internal/push/fuzzy"
)

func key(name string) fuzzy.Key {
	return fuzzy.Key{Area: auth.Config, Namespace: "public", Group: "G", Name: name}
}

func anything(fuzzy.Key) bool { return true }

// A keySet is the server's keys, or a client's.
type keySet struct {
	mu   sync.Mutex
	keys map[fuzzy.Key]bool
}

func newKeySet() *keySet { return &keySet{keys: map[fuzzy.Key]bool{}} }

func (s *keySet) set(present bool, keys ...fuzzy.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, k := range keys {
		if s.keys[k] = present; !present {
			delete(s.keys, k)
		}
	}
}

func (s *keySet) all() []fuzzy.Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.keys))
}

func (s *keySet) Keys(auth.Area, string) []fuzzy.Key { return s.all() }

func (s *keySet) Exists(k fuzzy.Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.keys[k]
}

func (s *keySet) apply(_ context.Context, n fuzzy.Notice) error {
	s.set(n.Kind != fuzzy.Removed, n.Keys...)
	s.set(false, n.Gone...)
	return nil
}

func startHub(t *testing.T) (hub *fuzzy.Hub, server *keySet, set func(name string, present bool)) {
	server = newKeySet()
	hub = fuzzy.NewHub(server, nil)
	go hub.Run(t.Context())
	return hub, server, func(name string, present bool) {
		server.set(present, key(name))
		hub.Changed(key(name))
	}
}

func TestPatternsMatchAsInTheSDK(t *testing.T) {
	for pattern, want := range map[string]string{
		"*": "ab abc cab b", "ab": "ab", "ab*": "ab abc", "*ab": "ab cab", "*a*": "ab abc cab", "a*c": "", "*a*b": "ab cab",
	} {
		got := slices.DeleteFunc([]string{"ab", "abc", "cab", "b"}, func(name string) bool { return !fuzzy.Pattern(key(pattern)).Matches(key(name)) })
		require.Equal(t, want, strings.Join(got, " "), pattern)
	}
	require.False(t, fuzzy.Pattern{Area: auth.Naming, Namespace: "public", Group: "*", Name: "*"}.Matches(key("a")))
	require.False(t, fuzzy.Pattern{Area: auth.Config, Namespace: "*", Group: "*", Name: "*"}.Matches(key("a")))
}

// The client loses pushes and acks, renews with an outdated set, and moves.
func TestAClientEndsWithWhatItMaySee(t *testing.T) {
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) {
			hub, server, set := startHub(t)
			random, link := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1))
			var linkMu sync.Mutex
			client, pattern := newKeySet(), fuzzy.Pattern(key("a*"))
			allowed := func(k fuzzy.Key) bool { return !strings.HasSuffix(k.Name, "0") }
			sink := func(ctx context.Context, n fuzzy.Notice) error {
				linkMu.Lock()
				luck := link.IntN(5)
				linkMu.Unlock()
				if luck > 0 {
					_ = client.apply(ctx, n)
				}
				select {
				case <-ctx.Done():
				case <-time.After(10 * time.Millisecond):
				}
				if luck < 2 {
					return errors.New("no ack")
				}
				return nil
			}
			session := hub.Open(push.Waiting(t.Context(), sink))
			defer func() { session.Close() }()
			require.NoError(t, session.Watch(fuzzy.Request{Pattern: pattern, Starting: true}, allowed))
			var known []fuzzy.Key
			for range 200 {
				switch random.IntN(20) {
				case 0:
					session.Close()
					synctest.Wait()
					session, known = hub.Open(push.Waiting(t.Context(), sink)), client.all()
					fallthrough
				case 1:
					require.NoError(t, session.Watch(fuzzy.Request{Pattern: pattern, Known: known}, allowed))
				case 2:
					known = client.all()
				default:
					set(fmt.Sprintf("%c%d", 'a'+random.IntN(2), random.IntN(5)), random.IntN(2) == 0)
				}
				time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
				require.False(t, client.Exists(key("a0")))
			}
			time.Sleep(5 * time.Minute)
			want := slices.DeleteFunc(server.all(), func(k fuzzy.Key) bool { return !pattern.Matches(k) || !allowed(k) })
			require.ElementsMatch(t, want, client.all(), "seed %d", seed)
		})
	}
}

func TestOnlyDifferencesArePushedAndAClaimRevealsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, _, set := startHub(t)
		for _, name := range []string{"known", "new", "secret"} {
			set(name, true)
		}
		notices := make(chan string, 10)
		heard := func() (all []string) {
			for synctest.Wait(); len(notices) > 0; {
				all = append(all, <-notices)
			}
			return all
		}
		session := hub.Open(push.Waiting(t.Context(), func(_ context.Context, n fuzzy.Notice) error {
			notices <- fmt.Sprint(n.Kind, n.Keys, n.Gone)
			return nil
		}))
		defer session.Close()
		notice := func(kind fuzzy.Kind, keys ...fuzzy.Key) string { return fmt.Sprint(kind, keys, []fuzzy.Key{}) }
		request := fuzzy.Request{Pattern: fuzzy.Pattern(key("*")), Known: []fuzzy.Key{key("known"), key("secret")}, Starting: true}
		require.NoError(t, session.Watch(request, func(k fuzzy.Key) bool { return k.Name != "secret" }))
		initial := fmt.Sprint(fuzzy.Initial, []fuzzy.Key{key("new")}, []fuzzy.Key{key("secret")})
		require.Equal(t, []string{initial, notice(fuzzy.Complete)}, heard())

		set("known", true)
		set("secret", false)
		set("later", true)
		require.Equal(t, []string{notice(fuzzy.Added, key("later"))}, heard())

		session.Cancel(request.Pattern)
		set("later", false)
		require.Empty(t, heard())
	})
}

func TestLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, _, set := startHub(t)
		for i := range fuzzy.MaxMatches + 1 {
			set(fmt.Sprint("a", i), true)
		}
		client, all := newKeySet(), fuzzy.Pattern(key("*"))
		session := hub.Open(push.Waiting(t.Context(), client.apply))
		defer session.Close()
		require.ErrorIs(t, session.Watch(fuzzy.Request{Pattern: all}, anything), fuzzy.ErrTooManyMatches)
		synctest.Wait()
		require.Len(t, client.all(), fuzzy.MaxMatches)

		gone := client.all()[0]
		set(gone.Name, false)
		require.NoError(t, session.Watch(fuzzy.Request{Pattern: all, Known: client.all()}, anything))
		synctest.Wait()
		require.Len(t, client.all(), fuzzy.MaxMatches)
		require.False(t, client.Exists(gone))

		for i := 1; i < fuzzy.MaxPatterns; i++ {
			require.NoError(t, session.Watch(fuzzy.Request{Pattern: fuzzy.Pattern(key(fmt.Sprint("b", i)))}, anything))
		}
		oneMore := fuzzy.Request{Pattern: fuzzy.Pattern(key("c"))}
		require.ErrorIs(t, session.Watch(oneMore, anything), fuzzy.ErrTooManyPatterns)
		session.Cancel(all)
		require.NoError(t, session.Watch(oneMore, anything))
	})
}
