package httpapi

import (
	"errors"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
)

func (r *request) namespaceItem(ns config.NamespaceInfo) object {
	item := object{
		"namespace": r.spell(ns.ID), "namespaceShowName": ns.Name, "namespaceDesc": orNull(ns.Description),
		"quota": 200, "configCount": ns.Configs, "type": 2,
	}
	if ns.ID == config.DefaultNamespace {
		item["type"] = 0
	} else if r.dialect == v3 {
		item["type"] = 1
	}
	return item
}

func listNamespaces(r *request) (any, error) {
	all, err := do(r, ops.ListCreatedNamespaces, ops.None{})
	return r.rest("", nacos.Each(all, r.namespaceItem)), err
}

func getNamespace(r *request) (any, error) {
	ns, err := do(r, ops.GetCreatedNamespace, nacos.Namespace(r.text("namespaceId")))
	err = saying(err, config.ErrNoNamespace, "namespaceId [ %.256s ] not exist", r.text("namespaceId"))
	if ns.ID == config.DefaultNamespace {
		ns.Description = "Public Namespace"
	}
	return r.namespaceItem(ns), err
}

func checkNamespace(r *request) (any, error) {
	_, err := do(r, ops.GetCreatedNamespace, r.text("customNamespaceId", "namespaceId"))
	exists := err == nil
	if errors.Is(err, config.ErrNoNamespace) {
		err = nil
	}
	if r.dialect != v3 {
		return exists, err
	} else if exists {
		return 1, nil
	}
	return 0, err
}

func createNamespace(r *request) (any, error) {
	ns := config.Namespace{ID: r.text("customNamespaceId", "namespaceId"), Name: r.required("namespaceName"), Description: r.text("namespaceDesc")}
	_, err := do(r, ops.CreateAnyNamespace, ns)
	switch {
	case !errors.Is(err, config.ErrNamespaceExists):
		return true, r.illegalNamespace(ns, err)
	case r.dialect == v1:
		return false, nil
	case r.dialect == v2:
		return nil, nacos.Errorf(errBadNamespace, "the namespaceId is existed, namespaceId: %s", ns.ID)
	}
	return nil, worded{err, "namespaceId [" + ns.ID + "] already exist."}
}

// illegalNamespace words the refusal of a namespace's id or name. Before v3
// that is the job of the filter that all APIs share.
func (r *request) illegalNamespace(ns config.Namespace, err error) error {
	field, ok := errors.AsType[*fault.FieldError](err)
	if !ok || r.dialect != v3 {
		return err
	}
	illegal := nacos.Errorf(errBadNamespace, "%v", err)
	switch {
	case field.Longest > 0:
		return illegal
	case field.Field == "namespace":
		return worded{illegal, "namespaceId [" + ns.ID + "] mismatch the pattern"}
	}
	return worded{illegal, "namespaceName [" + ns.Name + "] contains illegal char"}
}

func updateNamespace(r *request) (any, error) {
	id, name := []string{"namespaceId", "namespace"}, []string{"namespaceName", "namespaceShowName"}
	if r.dialect == v1 { // A refusal names the first spelling.
		slices.Reverse(id)
		slices.Reverse(name)
	}
	ns := config.Namespace{ID: r.required(id...), Name: r.required(name...), Description: r.text("namespaceDesc")}
	return true, r.illegalNamespace(ns, unlessAbsent(change(r, ops.UpdateNamespace, ns)))
}

func deleteNamespace(r *request) (any, error) {
	return true, change(r, ops.UnlistNamespace, r.required("namespaceId"))
}
