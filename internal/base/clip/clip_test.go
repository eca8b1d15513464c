package clip_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/clip"
)

func TestEveryLimitKeepsAsManyWholeCharactersAsFit(t *testing.T) {
	const text = "订单a服é务😀中心"
	for limit := range len(text) + 2 {
		start, end := text, text
		for len(start) > limit {
			_, size := utf8.DecodeLastRuneInString(start)
			start = start[:len(start)-size]
		}
		for len(end) > limit {
			_, size := utf8.DecodeRuneInString(end)
			end = end[size:]
		}
		require.Equal(t, start, clip.Start(text, limit))
		require.Equal(t, end, clip.End(text, limit))
	}
	require.Equal(t, "订…", clip.Marked("订单", 5))
	require.Equal(t, "订单", clip.Marked("订单", 6))
}

func TestBytesThatAreNoTextAreBoundedToo(t *testing.T) {
	junk := strings.Repeat("\x80", 20)
	require.Len(t, clip.Start(junk, 10), 10)
	require.Len(t, clip.End(junk, 10), 7)
}
