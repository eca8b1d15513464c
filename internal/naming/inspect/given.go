package inspect

import (
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/naming"
)

// Given is what callers are given of a service, which under a protect threshold
// is not what the registry holds to be true.
type Given struct {
	// Listed are the instances that are neither disabled nor drained. Unhealthy of
	// them are unhealthy, and AsHealthy are given as healthy.
	Listed    int `json:"listed"`
	Unhealthy int `json:"unhealthy"`
	AsHealthy int `json:"asHealthy"`
	// Protected is true if that includes unhealthy ones, as the healthy share is at or below Threshold.
	Protected bool    `json:"protected"`
	Threshold float64 `json:"protectThreshold"`
	// ProtectedClusters are those for which only a caller that asks for the one
	// cluster is given unhealthy instances as healthy.
	ProtectedClusters []string `json:"protectedClusters,omitempty"`
}

func givenOf(detail naming.Detail) Given {
	g := Given{Threshold: detail.Settings.ProtectThreshold}
	listed, healthy := map[string]int{}, map[string]int{}
	for _, l := range detail.Instances {
		if l.Enabled && !l.Drained {
			g.Listed++
			listed[l.Cluster]++
		}
		if serving(l) {
			g.AsHealthy++
			healthy[l.Cluster]++
		}
	}
	g.Unhealthy, g.Protected = g.Listed-g.AsHealthy, detail.Settings.Protects(g.AsHealthy, g.Listed)
	if g.Protected {
		g.AsHealthy = g.Listed
		return g
	}
	for _, cluster := range slices.Sorted(maps.Keys(listed)) {
		if detail.Settings.Protects(healthy[cluster], listed[cluster]) {
			g.ProtectedClusters = append(g.ProtectedClusters, cluster)
		}
	}
	return g
}
