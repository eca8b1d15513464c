package clock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDurationsTakeDays(t *testing.T) {
	for text, want := range map[string]string{
		"90d": "2160h", "1d12h": "36h", "1.5d": "36h", "-1d30m": "-24h30m", "+2d": "48h", "0d": "0s", "106751d": "2562024h",
		"0": "0s", "-1s": "-1s", "1h30m": "90m", "1d5µs": "24h5us",
	} {
		got, err := ParseDuration(text)
		require.NoError(t, err, text)
		expected, _ := time.ParseDuration(want)
		assert.Equal(t, expected, got, text)
	}
	for _, text := range []string{"", "d", "7", "1d5", "1d0", "1d-1h", "1d1d", "1..d", ".d", "7days", "1 d", "106752d", "106751d24h", "99999999999999999999d"} {
		_, err := ParseDuration(text)
		assert.ErrorContains(t, err, "or 7d", text)
	}
}
