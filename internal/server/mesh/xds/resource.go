package xds

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/rollcall-registry/rollcall/internal/server/mesh/model"
)

const (
	envoyPrefix  = "type.googleapis.com/envoy.config."
	listenerType = envoyPrefix + "listener.v3.Listener"
	routeType    = envoyPrefix + "route.v3.RouteConfiguration"
	clusterType  = envoyPrefix + "cluster.v3.Cluster"
	endpointType = envoyPrefix + "endpoint.v3.ClusterLoadAssignment"
)

// A resource is one encoded message. It never changes.
type resource struct {
	name string
	// version is a hash of body, so it agrees across nodes and restarts.
	version string
	body    *anypb.Any
	// host is set if the resource has its endpoints.
	host *model.Host
}

func newResource(name string, message proto.Message, host *model.Host) *resource {
	body := pack(message)
	return &resource{name: name, version: digest(body.GetValue()), body: body, host: host}
}

func pack(message proto.Message) *anypb.Any {
	body := new(anypb.Any)
	if err := anypb.MarshalFrom(body, message, proto.MarshalOptions{Deterministic: true}); err != nil {
		panic(err) // Only invalid UTF-8 can cause it, and the registry takes none.
	}
	return body
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}

func versionOf(resources []*resource) string {
	var versions []byte
	for _, r := range resources {
		versions = append(versions, r.version...)
	}
	return digest(versions)
}

// A kind is a type of resource.
type kind struct {
	// complete is true if a state-of-the-world response must list all of them.
	complete bool
	// one returns nil for an unknown name. all is nil for a kind without a wildcard.
	one func(st *stream, name string) *resource
	all func(st *stream) []*resource
}

func kindOf(typeURL string) (k kind, served bool) {
	none := func(*stream, string) *resource { return nil }
	switch {
	case typeURL == listenerType:
		return kind{complete: true, one: (*stream).listener, all: (*stream).listeners}, true
	case typeURL == routeType:
		return kind{one: (*stream).routes}, true
	case typeURL == clusterType:
		return kind{complete: true, one: (*stream).cluster, all: (*stream).clusters}, true
	case typeURL == endpointType:
		return kind{one: (*stream).assignment}, true
	case isServiceEntry(typeURL):
		return kind{complete: true, one: none, all: (*stream).serviceEntries}, true
	default:
		// istiod is not ready until each of its types has had an answer, but for this one.
		served = strings.Count(typeURL, "/") == 2 && !strings.HasSuffix(typeURL, "/MeshConfig")
		return kind{complete: true, one: none, all: func(*stream) []*resource { return nil }}, served
	}
}

// isServiceEntry takes any version: Istio asks for v1alpha3 up to 1.23, then v1.
func isServiceEntry(typeURL string) bool {
	return strings.HasPrefix(typeURL, "networking.istio.io/") && strings.HasSuffix(typeURL, "/ServiceEntry")
}
