package api

import "github.com/rollcall-registry/rollcall/internal/ops"

// addRoutes lists the operations that the API serves.
func (s *Server) addRoutes() {
	serve(s, ops.ClusterStatus)
	serve(s, ops.ClusterHealth)
	serve(s, ops.DescribeNode)
	serve(s, ops.RemoveMember)
	serve(s, ops.Rebalance)

	serve(s, ops.DownloadBackup)
	serve(s, ops.ReadTimeline)
	serve(s, ops.FollowTimeline)

	serve(s, ops.Login)
	serve(s, ops.WhoAmI)
	serve(s, ops.RotateKey)
	serve(s, ops.ReportAccess)
	serve(s, ops.Enforce)
	serve(s, ops.Observe)
	serve(s, ops.ListUsers)
	serve(s, ops.CreateUser)
	serve(s, ops.SetPassword)
	serve(s, ops.DeleteUser)
	serve(s, ops.ListRoles)
	serve(s, ops.DeleteRole)
	serve(s, ops.GiveRole)
	serve(s, ops.TakeRole)
	serve(s, ops.Grant)
	serve(s, ops.Revoke)

	s.configRoutes()
	s.namespaceRoutes()

	serve(s, ops.ListStandings)
	serve(s, ops.ImportVersions)
	serve(s, ops.ListRegistrations)
	serve(s, ops.ImportService)
	serve(s, ops.ImportUser)
	serve(s, ops.ListMigrated)
	serve(s, ops.MarkMigrated)

	serve(s, ops.CountServices)
	serve(s, ops.ShowService)
	serve(s, ops.Explain)
	serve(s, ops.ListEdits)
	serve(s, ops.EditInstances)
	serve(s, ops.UndoEdits)
	serve(s, ops.Drain)
	serve(s, ops.DrainProgress)
	serve(s, ops.Undrain)
	serve(s, ops.ShowEviction)
	serve(s, ops.Freeze)
	serve(s, ops.Unfreeze)
	serve(s, ops.ReleaseHolds)

	serve(s, ops.MeshServices)
	serve(s, ops.MeshService)
	serve(s, ops.MeshInstances)
	serve(s, ops.MeshProxyInstances)
	serve(s, ops.MeshProxyLocality)
	serve(s, ops.MeshManagementPorts)
	serve(s, ops.MeshHealthChecks)
}
