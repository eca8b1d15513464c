package node

import "github.com/prometheus/client_golang/prometheus"

// Metrics can also describe the metrics that have no sample yet.
func (n *Node) Metrics() *prometheus.Registry { return n.metrics }

// WithoutAudit makes a node that keeps no audit log, which no flag does.
func WithoutAudit(s *Settings) { s.unaudited = true }

// Leads reports whether the node is its cluster's leader.
func (n *Node) Leads() bool { return n.cluster.Log().Leading() }
