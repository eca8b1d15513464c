// Package ops is the one place where an operation is validated, authorised and
// put on the timeline. Every door parses a request, calls one operation and
// formats the result; none has another way to the data.
package ops

// Ops bundles the operations of a node, by area.
type Ops struct {
	Access      *Access
	Backups     *Backups
	Cluster     *Cluster
	Configs     *Configs
	Connections *Connections
	Drains      *Drains
	Explainer   *Explainer
	Fleet       *Fleet
	Fuzzy       *Fuzzy
	Locks       *Locks
	Mesh        *Mesh
	Migrations  *Migrations
	Namespaces  *Namespaces
	Naming      *Naming
	Timeline    *Timeline
}
