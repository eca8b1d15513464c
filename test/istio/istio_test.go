// Package istio_test runs Istio's own config client and validation, set up as
// istiod sets them up for a config source, against the built binary.
package istio_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	networking "istio.io/api/networking/v1alpha3"
	"istio.io/istio/pilot/pkg/config/memory"
	"istio.io/istio/pilot/pkg/model"
	"istio.io/istio/pkg/adsc"
	"istio.io/istio/pkg/config/schema/collections"
	"istio.io/istio/pkg/config/schema/gvk"

	"github.com/rollcall-registry/rollcall/test/harness"
)

func TestIstioAcceptsAndFollowsTheEntries(t *testing.T) {
	address := harness.IP() + ":18848"
	node := harness.StartNode(t, harness.WithArgs("--xds-listen", address, "--mesh-nacos-hosts"))
	instance := func(method, service, ip, weight, metadata string) {
		status, body, err := node.Do(method, "/nacos/v1/ns/instance", url.Values{
			"serviceName": {service}, "ip": {ip}, "port": {"8080"}, "weight": {weight},
			"metadata": {`{"preserved.heart.beat.timeout":"3600000","preserved.ip.delete.timeout":"3600000"` + metadata + "}"},
		})
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, status, body)
	}
	instance(http.MethodPost, "orders", "127.0.0.2", "1", `,"zone":"a"`)
	instance(http.MethodPost, "orders", "127.0.0.3", "1", `,"region":"eu","zone":"b","subzone":"c"`)
	instance(http.MethodPost, "providers:com.example.Cart::", "127.0.0.4", "1", `,"protocol":"dubbo","methods":"add,list"`)
	instance(http.MethodPost, "providers:com.example.Cart::", "127.0.0.5", "1", `,"protocol":"tri"`)

	client, err := adsc.New(address, &adsc.ADSConfig{InitialDiscoveryRequests: adsc.ConfigInitialRequests(), Config: adsc.Config{
		Namespace: "istio-system", Workload: "istiod", IP: "127.0.0.1", Meta: model.NodeMetadata{Generator: "api"}.ToStruct(),
		GrpcOpts: []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())},
	}})
	require.NoError(t, err)
	store := memory.NewController(memory.Make(collections.Pilot))
	go store.Run(t.Context().Done())
	client.Store = store
	require.NoError(t, client.Run())
	defer client.Close()

	await := func(want string) {
		t.Helper()
		harness.Eventually(t, want, func() error {
			got := fmt.Append(nil, "synced=", client.HasSynced())
			if entry := store.Get(gvk.ServiceEntry, "http.orders.default-group.public.nacos", "rollcall"); entry != nil {
				for _, e := range entry.Spec.(*networking.ServiceEntry).GetEndpoints() {
					got = fmt.Append(got, " ", e.GetWeight(), e.GetLabels()["zone"])
				}
			}
			return harness.Same([]string{string(got)}, []string{want})
		})
		entries := store.List(gvk.ServiceEntry, "")
		require.Len(t, entries, 3)
		for _, entry := range entries {
			_, err := collections.ServiceEntry.ValidateConfig(entry)
			require.NoError(t, err, entry.Name)
		}
	}
	await("synced=true 100a 100b")
	instance(http.MethodPost, "orders", "127.0.0.2", "0.5", `,"zone":"a"`)
	await("synced=true 50a 100b")
	instance(http.MethodPost, "orders", "127.0.0.2", "0.5", `,"zone":"d"`)
	await("synced=true 50d 100b")
	instance(http.MethodDelete, "orders", "127.0.0.2", "1", "")
	instance(http.MethodDelete, "orders", "127.0.0.3", "1", "")
	await("synced=true")
}
