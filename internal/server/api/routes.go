package api

import "github.com/rollcall-registry/rollcall/internal/ops"

// addRoutes lists the operations that the API serves.
func (s *Server) addRoutes() {
	serve(s, ops.ClusterStatus)
	serve(s, ops.ClusterHealth)
	serve(s, ops.DescribeNode)
	serve(s, ops.RemoveMember)
	serve(s, ops.Rebalance)

	s.accessRoutes()
	s.backupRoutes()
	s.timelineRoutes()

	s.configRoutes()
	s.namespaceRoutes()
	s.migrationRoutes()

	s.serviceRoutes()
	s.editRoutes()
	s.drainRoutes()
	s.discoveryRoutes()
	s.evictionRoutes()
}
