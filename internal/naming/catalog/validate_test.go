package catalog_test

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

func TestServiceNames(t *testing.T) {
	for _, name := range []string{"providers:com.example.Cart::", "订单", "a b", strings.Repeat("n", 512)} {
		key, err := catalog.ServiceKey{Name: name}.Clean()
		require.NoError(t, err)
		require.Equal(t, catalog.ServiceKey{Namespace: "public", Group: "DEFAULT_GROUP", Name: name}, key)
	}
	for _, name := range []string{"", " ", "a@@b", "a\x00b", "a\nb", "\xff", strings.Repeat("n", 513)} {
		_, err := catalog.ServiceKey{Name: name}.Clean()
		require.ErrorIs(t, err, catalog.ErrBadName, "%q", name)
	}
}

func TestInstances(t *testing.T) {
	clean := func(change func(*catalog.Instance)) fault.Kind {
		i := catalog.Instance{Place: catalog.Place{Addr: catalog.Addr{IP: "a.example"}}}
		change(&i)
		_, err := i.Clean(100)
		return fault.KindOf(err)
	}
	require.Empty(t, clean(func(*catalog.Instance) {}), "a host name, port 0 and weight 0 are legal")
	require.Equal(t, fault.TooLarge, clean(func(i *catalog.Instance) {
		i.Metadata = catalog.NewMetadata(map[string]string{"k": strings.Repeat("v", 100)})
	}))
	for name, change := range map[string]func(*catalog.Instance){
		"NaN weight": func(i *catalog.Instance) { i.Weight = math.NaN() },
		"no ip":      func(i *catalog.Instance) { i.IP = "" },
		"port":       func(i *catalog.Instance) { i.Port = 65536 },
		"cluster":    func(i *catalog.Instance) { i.Cluster = "a,b" },
		"short timeout": func(i *catalog.Instance) {
			i.Metadata = catalog.NewMetadata(map[string]string{"preserved.heart.beat.timeout": "4999"})
		},
	} {
		require.Equal(t, fault.Invalid, clean(change), name)
	}
}
