package cluster

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A kind that is dropped would be refused until the last node of the first release is
// upgraded, and one that is added would stall those nodes.
func TestTheBasicCommandsAreThoseOfTheFirstRelease(t *testing.T) {
	const released = "4ad64fed559204acaba62a7f7f0e152004a5f8df6dd390561b3fcf85c4e25aa0"
	require.Equal(t, released, fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(basicCommands, " ")))))
}
