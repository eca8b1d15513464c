package h2_test

import (
	"bytes"
	"io"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
)

// hoard makes calls, and never opens its window for their answers.
func (s *server) hoard(message string, calls int) *raw {
	r := s.raw()
	go func() { _, _ = io.Copy(io.Discard, r.socket) }()
	for range calls {
		require.NoError(s.t, r.open(unaryPath))
		require.NoError(s.t, r.WriteData(r.id, true, prefixed(len(message), []byte(message))))
	}
	synctest.Wait()
	return r
}

func TestAnswersThatAreNotReadAreBounded(t *testing.T) {
	simulate(t, func(t *testing.T, s *server) {
		const calls, fit = 20, budget / len(shared)
		first := s.hoard("fresh", calls)
		require.Equal(t, budget/2, s.budget.Held())
		require.EqualValues(t, calls-1-fit/2, s.refused.Load())
		s.hoard("fresh", calls)
		s.hoard("fresh", calls)
		require.Equal(t, budget, s.budget.Held())
		require.EqualValues(t, 3*(calls-1)-fit, s.refused.Load())

		require.NoError(t, s.call(s.client(), noise(maxMessage-1)), "one call at a time gets through")
		require.NoError(t, first.socket.Close())
		synctest.Wait()
		require.Equal(t, budget/2, s.budget.Held())
	})
}

func TestAnAnswerThatManyShareCountsOnce(t *testing.T) {
	simulate(t, func(t *testing.T, s *server) {
		for range 3 {
			s.hoard("shared", 20)
		}
		require.Zero(t, s.refused.Load())
		require.Equal(t, len(shared), s.budget.Held())
	})
}

// FuzzEcho holds the server to the client's window: however a message is cut and
// however the window opens, it comes back whole and never faster than allowed.
func FuzzEcho(f *testing.F) {
	f.Add(uint16(0), uint16(0), uint16(0), uint16(0), false)
	f.Add(uint16(101), uint16(2), uint16(3), uint16(6), true)
	f.Add(uint16(40_000), uint16(16<<10-1), uint16(1), uint16(20_000), false)
	f.Add(uint16(65_535), uint16(5000), uint16(65_535), uint16(999), true)
	f.Fuzz(func(t *testing.T, size, cut, window, step uint16, streaming bool) {
		simulate(t, func(t *testing.T, s *server) {
			r, sent, path := s.raw(), prefixed(int(size), noise(int(size))), unaryPath
			if streaming {
				path = streamPath
			}
			require.NoError(t, r.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: uint32(window)}))
			require.NoError(t, r.WriteWindowUpdate(0, 1<<20))
			require.NoError(t, r.open(path))
			for piece := range slices.Chunk(sent, 1+int(cut)%(16<<10)) {
				require.NoError(t, r.WriteData(r.id, false, piece))
			}
			require.NoError(t, r.WriteData(r.id, true, nil))
			require.True(t, bytes.Equal(sent, r.collect(t, len(sent), int(window), 1+int(step))))
		})
	})
}

// collect reads an answer of size bytes up to its trailers, and widens the window by step whenever it is used up.
func (r *raw) collect(t *testing.T, size, window, step int) (answer []byte) {
	for {
		if len(answer) == window && window < size {
			window += step
			require.NoError(t, r.WriteWindowUpdate(r.id, uint32(step)))
		}
		frame, err := r.ReadFrame()
		require.NoError(t, err)
		switch f := frame.(type) {
		case *http2.DataFrame:
			answer = append(answer, f.Data()...)
			require.LessOrEqual(t, len(answer), window)
		case *http2.HeadersFrame:
			if f.StreamEnded() {
				return answer
			}
		}
	}
}
