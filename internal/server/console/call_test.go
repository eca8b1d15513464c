package console

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAStepsPanicReachesTheRequest(t *testing.T) {
	assert.Panics(t, func() { _ = together(func() error { return nil }, func() error { panic("a bug") }) })
}
