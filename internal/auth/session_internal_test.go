package auth

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAForgottenLogoutBringsNoTokenBack(t *testing.T) {
	var a account
	for i := range maxEnded {
		assert.False(t, a.hasEnded("0001"), "an old session goes on while the list has room")
		a.Ended = append(a.Ended, fmt.Sprintf("%04d", 10+2*i))
	}
	assert.Equal(t, []bool{true, true, false, false}, []bool{a.hasEnded("0001"), a.hasEnded("0012"), a.hasEnded("0013"), a.hasEnded("")})
}
