package console

import (
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/auth/sso"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// addRoutes lists every page and action, with who may use it.
func (s *Server) addRoutes() {
	s.handle("GET /login", ops.Public, (*call).loginPage)
	s.handle("POST /login", ops.Public, (*call).login)
	s.handle("GET "+sso.LoginPath, ops.Public, withOIDC((*call).beginOIDC))
	s.handle("GET "+sso.CallbackPath, ops.Public, withOIDC((*call).finishOIDC))
	s.handle("POST /logout", ops.Public, (*call).logout)
	s.handle("POST /preferences", ops.Public, (*call).setPreferences)
	s.handle("GET /account", ops.Filtered, func(c *call) error { return c.page(nil, "account", c.t("account.title"), view{}) })
	s.handle("POST /account", ops.Filtered, (*call).changeOwnPassword)

	s.handle("GET /", ops.Filtered, (*call).overview)
	s.handle("GET /quorum", ops.Filtered, func(c *call) error {
		return c.page(nil, "quorum", c.t("quorum.title"), view{"NoQuorum": !c.ops.HasLeader()})
	})
	s.handle("GET /timeline", ops.Filtered, (*call).timeline)

	s.handle("GET /services", ops.Filtered, (*call).services)
	s.handle("GET /service", ops.Read, (*call).service)
	s.handle("GET /explain", ops.Filtered, (*call).explain)
	s.handle("GET /services/new", ops.Filtered, func(c *call) error {
		return c.pageToCreate(nil, auth.Naming, "service-new", c.t("service.new"), view{})
	})
	s.handle("POST /services/new", ops.Write, (*call).createService)
	s.handle("GET /service/settings", ops.Read, (*call).serviceSettings)
	s.handle("POST /service/settings", ops.Write, (*call).updateService)
	s.handle("POST /service/check", ops.Write, (*call).setCheck)
	s.confirmed("/service/delete", ops.Write, (*call).askDeleteService, func(c *call) error {
		return c.done(change(c, ops.DeleteService, c.serviceKey()), "done.deleted", c.link("/services"))
	})

	s.handle("GET /instance", ops.Read, (*call).instance)
	s.handle("GET /services/edits", ops.Filtered, (*call).edits)
	s.handle("POST /instance", ops.Write, (*call).editInstance)
	s.confirmed("/instance/disable", ops.Write, (*call).askDisable, func(c *call) error {
		return c.saveEdit(catalog.Edit{Enabled: new(false)}, catalog.Edit{})
	})
	s.handle("POST /instance/enable", ops.Write, func(c *call) error { return c.saveEdit(catalog.Edit{Enabled: new(true)}, catalog.Edit{}) })
	s.confirmed("/instance/undo", ops.Write, (*call).askUndo, func(c *call) error {
		return c.backToInstance(change(c, ops.UndoEdits, c.editTarget()), "done.undone")
	})
	s.confirmed("/instance/drain", ops.Write, (*call).askDrain, (*call).drain)
	s.handle("POST /instance/undrain", ops.Write, (*call).undrain)
	s.confirmed("/instance/down", ops.Write, askWithdrawal("down.ask", "down.effect", "instance.down"), func(c *call) error {
		return c.backToInstance(change(c, ops.SetHealth, ops.HealthChange{ServiceKey: c.serviceKey(), Place: c.place(), MarkDown: true}), "done.saved")
	})
	s.handle("POST /instance/up", ops.Write, func(c *call) error {
		return c.backToInstance(change(c, ops.SetHealth, ops.HealthChange{ServiceKey: c.serviceKey(), Place: c.place(), Healthy: true}), "done.saved")
	})
	s.confirmed("/instance/release", ops.Write, askWithdrawal("unhold.ask", "unhold.effect", "instance.release"), func(c *call) error {
		return c.done(change(c, ops.ReleaseHolds, ops.HoldRelease{Target: c.instanceTarget()}), "done.removed", c.link("/service", c.serviceKey()))
	})
	s.confirmed("/instance/remove", ops.Write, askWithdrawal("remove.ask", "remove.effect", "instance.remove"), (*call).removeInstance)

	s.handle("GET /configs", ops.Filtered, (*call).configs)
	s.handle("GET /configs/deleted", ops.Filtered, (*call).deletedConfigs)
	s.handle("GET /config", ops.Read, configTab("content", (*call).config))
	s.handle("GET /config/download", ops.Read, (*call).downloadConfig)
	s.handle("GET /config/history", ops.Read, configTab("history", (*call).history))
	s.handle("GET /config/version", ops.Read, configTab("version", (*call).configVersion))
	s.handle("GET /config/restore", ops.Write, (*call).restore)
	s.handle("POST /config/restore", ops.Write, (*call).restore)
	s.confirmed("/configs/delete", ops.Write, (*call).askDeleteConfigs, (*call).deleteConfigs)
	s.confirmed("/config/purge", ops.Admin, (*call).askPurge, (*call).purge)
	s.confirmed("/config/gray/delete", ops.Write, (*call).askDeleteGray, (*call).deleteGray)

	s.handle("GET /configs/new", ops.Filtered, (*call).newConfig)
	s.handle("GET /config/edit", ops.Write, (*call).editConfig)
	s.handle("POST /config/check", ops.Filtered, (*call).checkSyntax)
	s.handle("POST /config/publish", ops.Write, (*call).publish)
	s.handle("GET /config/rollout", ops.Read, configTab("rollout", (*call).rollout))
	s.confirmed("/config/promote", ops.Write, askMove(config.Promoted, "rollout.promote-ask", "rollout.promote"), moveTo(config.Promoted, "done.promoted"))
	s.confirmed("/config/abort", ops.Write, askMove(config.Aborted, "rollout.abort-ask", "rollout.abort"), moveTo(config.Aborted, "done.aborted"))
	s.handle("POST /config/pause", ops.Write, moveTo(config.Paused, "done.paused"))
	s.confirmed("/config/resume", ops.Write, askMove(config.Running, "rollout.resume-ask", "rollout.resume"), moveTo(config.Running, "done.saved"))
	s.handle("POST /config/widen", ops.Write, (*call).widen)

	s.handle("GET /configs/export", ops.Filtered, (*call).export)
	s.handle("GET /configs/import", ops.Filtered, func(c *call) error { return c.pageToCreate(nil, auth.Config, "import", c.t("transfer.import"), view{}) })
	s.handle("POST /configs/import", ops.Write, (*call).importConfigs)
	s.handle("GET /configs/clone", ops.Filtered, (*call).cloneForm)
	s.handle("POST /configs/clone", ops.Write, (*call).clone)
	s.handle("GET /configs/compare", ops.Filtered, (*call).compare)
	s.handle("GET /config/compare", ops.Read, (*call).compareOne)

	s.handle("GET /releases", ops.Filtered, (*call).releases)
	s.handle("GET /releases/new", ops.Filtered, func(c *call) error {
		return c.pageToCreate(nil, auth.Config, "release-new", c.t("release.new"), view{})
	})
	s.handle("GET /release", ops.Read, (*call).release)
	s.handle("POST /release", ops.Write, (*call).publishRelease)

	s.handle("GET /namespaces", ops.Filtered, (*call).namespaces)
	s.handle("POST /namespaces", ops.Admin, func(c *call) error {
		return c.done(change(c, ops.CreateNamespace, ops.Body(c.postedNamespace())), "done.created", c.link("/namespaces"))
	})
	s.handle("GET /namespace", ops.Admin, (*call).namespace)
	s.handle("POST /namespace", ops.Admin, (*call).saveNamespace)
	s.confirmed("/namespace/delete", ops.Admin, (*call).askDeleteNamespace, (*call).deleteNamespace)
	s.addApprovalRoutes()
	s.handle("GET /quotas", ops.Filtered, (*call).quotas)
	s.handle("GET /quota", ops.Admin, (*call).quota)
	s.handle("POST /quota", ops.Admin, (*call).saveQuota)

	s.handle("GET /users", ops.Admin, (*call).users)
	s.handle("POST /users", ops.Admin, (*call).createUser)
	s.handle("GET /user", ops.Admin, (*call).userPage)
	s.handle("POST /user/password", ops.Admin, func(c *call) error { return c.backToUser(c.setPassword(c.exact("user")), "done.password") })
	s.handle("POST /user/bind", ops.Admin, func(c *call) error {
		return c.backToUser(change(c, ops.GiveExistingRole, ops.RoleMember{Role: c.exact("role"), User: c.exact("user")}), "done.saved")
	})
	s.confirmed("/user/unbind", ops.Admin, (*call).askUnbind, func(c *call) error {
		return c.backToUser(change(c, ops.TakeRole, ops.RoleMember{Role: c.exact("role"), User: c.exact("user")}), "done.saved")
	})
	s.confirmed("/user/delete", ops.Admin, (*call).askDeleteUser, (*call).deleteUser)
	s.handle("GET /keys", ops.Admin, (*call).keys)
	s.handle("POST /keys", ops.Admin, (*call).createKey)
	s.confirmed("/key/revoke", ops.Admin, (*call).askRevokeKey, (*call).revokeKey)
	s.handle("GET /observed", ops.Admin, (*call).observed)
	s.confirmed("/observed/enforce", ops.Admin, (*call).askEnforce, (*call).enforce)
	s.handle("GET /roles", ops.Admin, (*call).roles)
	s.handle("GET /role", ops.Admin, (*call).rolePage)
	s.handle("POST /roles", ops.Admin, grant(ops.CreateRole))
	s.handle("POST /role/grant", ops.Admin, grant(ops.ExtendRole))
	s.confirmed("/role/revoke", ops.Admin, (*call).askRevoke, (*call).revoke)
	s.confirmed("/role/delete", ops.Admin, (*call).askDeleteRole, func(c *call) error {
		return c.done(change(c, ops.DeleteRole, ops.RoleRemoval{Role: c.exact("role"), Review: c.asPlanned()}), "done.deleted", c.link("/roles"))
	})

	s.handle("GET /audit", ops.Admin, (*call).auditLog)
	s.handle("GET /audit/export", ops.Admin, (*call).exportAudit)
	s.handle("GET /audit/integrity", ops.Admin, (*call).auditIntegrity)
	s.handle("GET /sso", ops.Admin, (*call).singleSignOn)
	s.handle("POST /sso/map", ops.Admin, (*call).mapGroup)
	s.confirmed("/sso/unmap", ops.Admin, (*call).askUnmap, (*call).unmapGroup)
	s.handle("POST /sso/trust", ops.Admin, (*call).addTrust)

	s.handle("GET /clients", ops.Admin, (*call).clients)
	s.handle("GET /cluster", ops.Admin, (*call).cluster)
	s.confirmed("/cluster/remove", ops.Admin, (*call).askRemoveNode, (*call).removeNode)
	s.confirmed("/cluster/rebalance", ops.Admin, (*call).askRebalance, (*call).rebalance)
	s.confirmed("/cluster/freeze", ops.Admin, (*call).askFreeze, (*call).freeze)
}
