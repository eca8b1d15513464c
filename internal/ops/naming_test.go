package ops_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALongApplicationNameIsCutBetweenCharacters(t *testing.T) {
	onStage(t, 1, func(t *testing.T, s *stage) {
		a := s.actor()
		a.caller.App = strings.Repeat("订", 50)
		s.register(s.connect(s.nodes[0], a), ordersKey)
		detail, _ := s.nodes[0].service.Instances.Detail(ordersKey)
		require.Equal(t, strings.Repeat("订", 42), detail.Claims[0].Publisher.App)
	})
}
