package grpcresolver

import (
	"math/rand/v2"
	"slices"

	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/endpointsharding"
	"google.golang.org/grpc/balancer/pickfirst"
	"google.golang.org/grpc/connectivity"
)

// balancerName is the policy that spreads calls by the registry's weights. Those
// of grpc-go take weights only from xDS or from the servers' load reports.
const balancerName = "rollcall_weighted"

// weightKey is the key of an endpoint's weight among its attributes.
type weightKey struct{}

func init() { balancer.Register(weightedBuilder{}) } //nolint:gochecknoinits // grpc-go takes a balancer at no other time.

type weightedBuilder struct{}

func (weightedBuilder) Name() string { return balancerName }

// Build leaves the connections to the parts of which round_robin is made.
func (weightedBuilder) Build(channel balancer.ClientConn, options balancer.BuildOptions) balancer.Balancer {
	return endpointsharding.NewBalancer(weighing{channel}, options, balancer.Get(pickfirst.Name).Build, endpointsharding.Options{})
}

// weighing puts a weighted picker in the place of the one that takes turns.
type weighing struct{ balancer.ClientConn }

func (w weighing) UpdateState(state balancer.State) {
	var ready weightedPicker
	total, weights := 0.0, map[float64]bool{}
	for _, child := range endpointsharding.ChildStatesFromPicker(state.Picker) {
		if weight, ok := child.Endpoint.Attributes.Value(weightKey{}).(float64); ok && child.State.ConnectivityState == connectivity.Ready {
			total, weights[weight] = total+weight, true
			ready.pickers, ready.sums = append(ready.pickers, child.State.Picker), append(ready.sums, total)
		}
	}
	if len(weights) > 1 { // Among equals, turns are more even than chance.
		state.Picker = ready
	}
	w.ClientConn.UpdateState(state)
}

type weightedPicker struct {
	pickers []balancer.Picker
	// sums has, for each picker, its weight and those of all before it.
	sums []float64
}

func (p weightedPicker) Pick(info balancer.PickInfo) (balancer.PickResult, error) {
	i, _ := slices.BinarySearch(p.sums, rand.Float64()*p.sums[len(p.sums)-1])
	return p.pickers[i].Pick(info)
}
