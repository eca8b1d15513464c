package auth

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func bcrypts(s *Service) int { return int(testutil.ToFloat64(s.passwords.bcrypts)) }

func TestAFleetSendingItsPasswordCostsOneBcrypt(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, _ *Service) {
		var wg sync.WaitGroup
		for range 1000 {
			wg.Go(func() { assert.NoError(t, refusal(t, a, as("cart", "cart-secret"))) })
		}
		wg.Wait()
		require.Equal(t, 1, bcrypts(a))
	})
}

func TestAStalePasswordDoesNotHoldUpItsNeighbours(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, _ *Service) {
		require.ErrorIs(t, refusal(t, a, as("cart", "stale")), ErrWrongPassword)
		for range 1000 {
			require.Error(t, refusal(t, a, as("cart", "stale")))
		}
		require.ErrorIs(t, refusal(t, a, as("cart", "stale")), ErrThrottled)
		require.Equal(t, 1, bcrypts(a))
		identify(t, a, as("cart", "cart-secret"))
	})
}

func TestGuessesAreSlowedWhileTheRightPasswordPasses(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, _ *Service) {
		start := time.Now()
		for i := range 10 {
			require.ErrorIs(t, refusal(t, a, as("cart", strconv.Itoa(i))), ErrWrongPassword)
		}
		for i := 10; i < 70; i++ {
			require.ErrorIs(t, refusal(t, a, as("cart", strconv.Itoa(i))), ErrThrottled)
			identify(t, a, as("cart", "cart-secret"))
		}
		require.Equal(t, time.Minute, time.Since(start))
	})
}

func TestAFloodOfGuessesLearnsNothingAndStopsOnlyItsSource(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, _ *Service) {
		require.NoError(t, a.CreateUser(t.Context(), "pay", "pay-secret"))
		token := logIn(t, a, "cart", "cart-secret")
		var wg sync.WaitGroup
		for i := range 500 {
			wg.Go(func() { assert.Error(t, refusal(t, a, from("127.0.0.66", "cart", strconv.Itoa(i)))) })
		}
		synctest.Wait()
		require.Equal(t, 1+int(maxBacklog/guessCost), bcrypts(a))
		require.ErrorIs(t, refusal(t, a, from("127.0.0.66", "cart", "cart-secret")), ErrThrottled)
		identify(t, a, from("127.0.0.2", "cart", "cart-secret"))
		identify(t, a, from("127.0.0.66", "pay", "pay-secret"))
		token.Client = from("127.0.0.66", "", "").Client
		identify(t, a, token)
		wg.Wait()
		identify(t, a, from("127.0.0.66", "cart", "cart-secret"))
	})
}

func TestGuessingNamesRunsOutOfBcrypts(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, _ *Service) {
		identify(t, a, as("cart", "cart-secret"))
		for i := range 300 {
			require.Error(t, refusal(t, a, as(fmt.Sprint("user", i), "123456")))
		}
		require.Equal(t, 1+int(addressBacklog/addressCost), bcrypts(a))
		identify(t, a, as("cart", "cart-secret"))
	})
}

func TestBcryptQueueIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, release := newHasher(0), make(chan struct{})
		var running, refused atomic.Int32
		var wg sync.WaitGroup
		for range maxWaiting + 5 {
			wg.Go(func() {
				if errors.Is(h.inTurn(t.Context(), func() { running.Add(1); <-release }), ErrBusy) {
					refused.Add(1)
				}
			})
		}
		synctest.Wait()
		require.EqualValues(t, cap(h.running), running.Load())
		require.EqualValues(t, 5, refused.Load())
		close(release)
		wg.Wait()
	})
}
