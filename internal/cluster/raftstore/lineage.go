package raftstore

import (
	"fmt"
	"slices"
	"time"
)

const (
	lineageKey = "rollcall.lineage"
	// maxAncestors bounds how many recoveries back a cluster knows its old members.
	maxAncestors = 32
)

// Lineage says which clusters a node's cluster took the place of, by Recover or Restore.
// It is the zero value in one that was founded.
type Lineage struct {
	// Ancestors are the IDs of those clusters, the latest last.
	Ancestors []string `json:"ancestors,omitempty"`
	// Since is when it took the latest one's place.
	Since time.Time `json:"since,omitzero"`
	// Restored says that it was made of a backup.
	Restored bool `json:"restored,omitempty"`
	// Pending is set until the node has looked for others with the same ancestors.
	Pending bool `json:"pending,omitempty"`
	// Successor is the cluster that has taken this one's place in turn.
	Successor *Successor `json:"successor,omitempty"`
	// Dismissed are the clusters that were made of this one's data while it was in service.
	Dismissed []string `json:"dismissed,omitempty"`
}

// Successor is a cluster, and the address of the node at which it was met.
type Successor struct {
	Cluster string `json:"cluster"`
	Address string `json:"address"`
	// Doubtful is when it was made, if it may be a test or a mistake.
	Doubtful time.Time `json:"doubtful,omitzero"`
	// Original says that it has dismissed this node's cluster.
	Original bool `json:"original,omitempty"`
}

// Lineage reads the node's lineage.
func (d *dataDir) Lineage() (l Lineage, err error) {
	_, err = d.log.getJSON(lineageKey, &l)
	return l, err
}

// SetLineage stores the node's lineage.
func (d *dataDir) SetLineage(l Lineage) error { return d.log.setJSON(lineageKey, l) }

// ancestry lists the clusters whose place a recovery from this node takes.
func (d *dataDir) ancestry() ([]string, error) {
	l, err := d.Lineage()
	if s := l.Successor; s != nil {
		return nil, fmt.Errorf("the cluster %s, on %s, has taken this node's place and may have newer data: "+
			"to go back to this node's data all the same, back it up and restore that", s.Cluster, s.Address)
	}
	return append(l.Ancestors, d.ClusterID()), err
}

func newLineage(ancestors []string, restored bool) Lineage {
	known := slices.DeleteFunc(slices.Clone(ancestors), func(id string) bool { return id == "" }) // A damaged log may have lost it.
	return Lineage{Ancestors: known[max(0, len(known)-maxAncestors):], Since: time.Now(), Restored: restored, Pending: true}
}
