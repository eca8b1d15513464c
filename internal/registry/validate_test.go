package registry_test

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/fault"
	"github.com/rollcall-registry/rollcall/internal/registry"
)

func TestServiceNames(t *testing.T) {
	for _, name := range []string{"providers:com.example.Cart::", "订单", "a b", strings.Repeat("n", 512)} {
		key, err := registry.ServiceKey{Name: name}.Clean()
		require.NoError(t, err)
		require.Equal(t, registry.ServiceKey{Namespace: "public", Group: "DEFAULT_GROUP", Name: name}, key)
	}
	for _, name := range []string{"", " ", "a@@b", "a\x00b", "a\nb", "\xff", strings.Repeat("n", 513)} {
		_, err := registry.ServiceKey{Name: name}.Clean()
		require.ErrorIs(t, err, registry.ErrBadName, "%q", name)
	}
}

func TestInstances(t *testing.T) {
	clean := func(change func(*registry.Instance)) fault.Kind {
		i := registry.Instance{Place: registry.Place{Addr: registry.Addr{IP: "a.example"}}}
		change(&i)
		_, err := i.Clean(100)
		return fault.KindOf(err)
	}
	require.Empty(t, clean(func(*registry.Instance) {}), "a host name, port 0 and weight 0 are legal")
	require.Equal(t, fault.TooLarge, clean(func(i *registry.Instance) {
		i.Metadata = registry.NewMetadata(map[string]string{"k": strings.Repeat("v", 100)})
	}))
	for name, change := range map[string]func(*registry.Instance){
		"NaN weight": func(i *registry.Instance) { i.Weight = math.NaN() },
		"no ip":      func(i *registry.Instance) { i.IP = "" },
		"port":       func(i *registry.Instance) { i.Port = 65536 },
		"cluster":    func(i *registry.Instance) { i.Cluster = "a,b" },
		"short timeout": func(i *registry.Instance) {
			i.Metadata = registry.NewMetadata(map[string]string{"preserved.heart.beat.timeout": "4999"})
		},
	} {
		require.Equal(t, fault.Invalid, clean(change), name)
	}
}
