package naming

import "github.com/rollcall-registry/rollcall/internal/cluster/peer"

// LiveNodes returns the nodes that run, this one included, in order. Two nodes
// that hear of each other only through a third give the same answer.
func (s *Service) LiveNodes() []peer.ID {
	s.lock()
	defer s.unlock()
	return s.roll.LiveNodes()
}
