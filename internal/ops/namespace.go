package ops

import (
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// ListNamespaces lists the namespaces in which the caller may read something.
var ListNamespaces = declare(Spec{
	Access: Filtered, Route: "GET /namespaces", ID: "list-namespaces", Summary: "List the namespaces that were created or hold something",
}, func(c call, _ None) ([]config.NamespaceInfo, error) {
	return c.Namespaces.List(c, c.who, false)
})

// GetNamespace returns one of ListNamespaces, or config.ErrNoNamespace.
var GetNamespace = declare(Spec{Access: Filtered}, func(c call, id string) (config.NamespaceInfo, error) {
	return c.Namespaces.Get(c, c.who, id, false)
})

// ListCreatedNamespaces is Nacos's list.
var ListCreatedNamespaces = declare(Spec{Access: Filtered, ForApplications: true}, func(c call, _ None) ([]config.NamespaceInfo, error) {
	return c.Namespaces.List(c, c.who, true)
})

// GetCreatedNamespace returns one of ListCreatedNamespaces, or config.ErrNoNamespace.
var GetCreatedNamespace = declare(Spec{Access: Filtered, ForApplications: true}, func(c call, id string) (config.NamespaceInfo, error) {
	if err := auth.RequireList(c.who, id); err != nil {
		return config.NamespaceInfo{}, err
	}
	return c.Namespaces.Get(c, c.who, id, true)
})

// RequireNamespace refuses a namespace that neither exists nor holds anything.
var RequireNamespace = declareChange(Spec{Access: Filtered}, func(c call, id string) error {
	return c.Namespaces.Require(c, c.who, id)
})

// CreateNamespace fails with config.ErrNamespaceExists if there is one with the ID.
var CreateNamespace = declare(Spec{
	Access: Admin, Route: "POST /namespaces", ID: "create-namespace", Summary: "Add a namespace",
	Description: "An empty id gets a UUID. A name that another namespace has is refused.",
}, func(c call, in WithBody[config.Namespace]) (config.Namespace, error) {
	return c.Namespaces.Create(c, in.Body, config.NamespaceGuard{OwnName: true})
})

// CreateAnyNamespace is CreateNamespace as Nacos does it, where several may have one name.
var CreateAnyNamespace = declare(Spec{Access: Admin}, func(c call, ns config.Namespace) (config.Namespace, error) {
	return c.Namespaces.Create(c, ns, config.NamespaceGuard{})
})

// NamespaceImport is a namespace of another server.
type NamespaceImport struct {
	Replace bool `query:"replace" doc:"Replace the name and description of the one with that id, in place of adding one."`
	Body    config.Namespace
}

// ImportNamespace takes a name that another namespace has, too.
var ImportNamespace = declareChange(Spec{
	Access: Admin, Route: "POST /migration/namespaces", ID: "import-namespace", Summary: "Add a namespace of another server, whatever its name",
}, func(c call, in NamespaceImport) error {
	if in.Replace {
		return c.Namespaces.Save(c, c.who, in.Body, config.NamespaceGuard{})
	}
	_, err := CreateAnyNamespace.run(c, in.Body)
	return err
})

// UpdateNamespace changes only a namespace that was created, as Nacos does.
var UpdateNamespace = declareChange(Spec{Access: Admin}, func(c call, ns config.Namespace) error { return c.Namespaces.Update(c, ns) })

// NamespaceEdit is the request of SaveNamespace.
type NamespaceEdit struct {
	IfVersion string `query:"ifVersion" doc:"Refuse if the namespace's version, as the list gave it, has changed."`
	Body      config.Namespace
}

// SaveNamespace is UpdateNamespace, but creates one that is in use.
var SaveNamespace = declareChange(Spec{
	Access: Admin, Route: "PUT /namespaces", ID: "update-namespace", Summary: "Replace a namespace's name and description",
}, func(c call, in NamespaceEdit) error {
	return c.Namespaces.Save(c, c.who, in.Body, config.NamespaceGuard{OwnName: true, IfVersion: in.IfVersion})
})

// UnlistNamespace deletes a namespace as Nacos does, and leaves what it holds.
var UnlistNamespace = declareChange(Spec{Access: Admin}, func(c call, id string) error { return c.Namespaces.Unlist(c, id) })

// NamespaceDeletion names a namespace, and says what becomes of what it holds.
type NamespaceDeletion struct {
	ID       string          `query:"id" required:"true"`
	Contents config.Contents `query:"contents" enum:"keep,delete" doc:"What becomes of its configs and services. Without it, a namespace that holds any is refused with 409."`
	plan.Review
}

// DeleteNamespace deletes a namespace as an operator does.
var DeleteNamespace = declare(Spec{
	Access: Admin, Route: "DELETE /namespaces", ID: "delete-namespace", Summary: "Delete a namespace",
	Description: "The permissions that name it go with it, unless its contents are kept.",
}, func(c call, in NamespaceDeletion) (Planned, error) {
	p, err := c.Namespaces.Delete(c, c.who, config.NamespaceRemoval{
		Review: in.Review, ID: in.ID, Contents: in.Contents, Users: c.Users, Readers: c.Listeners.Readers,
	})
	return planned(in.Review, p), err
})
