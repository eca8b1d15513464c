package console_test

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// BenchmarkPages renders every page, over HTTP and with logins on, on a node
// that has 10,000 services of three instances and 10,000 configs of 1 KB.
func BenchmarkPages(b *testing.B) {
	s := start(b, "on")
	params := s.furnish()
	var files []editor.File
	for i := range 10_000 {
		key := catalog.ServiceKey{Namespace: []string{"public", "staging"}[i%2], Group: "SHOP", Name: fmt.Sprintf("service-%05d", i)}
		for replica := range 3 {
			s.register(key, fmt.Sprintf("127.%d.%d.%d", 1+replica, i/250, 1+i%250))
		}
		files = append(files, editor.File{DataID: key.Name + []string{".yaml", ".json"}[i/2%2], Content: strings.Repeat(fmt.Sprintf("Key-%05d: Some Value\n", i), 47)})
		if len(files) == 100 {
			_, err := ops.PutRelease.Do(b.Context(), s.Ops(), s.admin, ops.ReleaseRequest{
				ConfigName: ops.NameConfig(config.Key{Namespace: []string{"public", "staging"}[i/100%2], Group: "SHOP", DataID: fmt.Sprint("release-", i)}), Body: editor.Release{Files: files, NoCheck: true},
			})
			require.NoError(b, err)
			files = nil
		}
	}
	admin := s.login(auth.FirstAdmin)
	pages := map[string]string{
		"services,all": "/services?page=100", "services,search": "/services?q=service-09", "configs,all": "/configs?page=100",
		"configs,name": "/configs?q=service-09", "configs,content": "/configs?content=key-09", "timeline,all": "/timeline?page=20",
	}
	for _, route := range routes() {
		if route.Method == http.MethodGet {
			pages[cmp.Or(strings.ReplaceAll(route.Path[1:], "/", "-"), "overview")] = target(route, params)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pages)) {
		b.Run(name, func(b *testing.B) {
			var slowest time.Duration
			for b.Loop() {
				began := time.Now()
				require.Equal(b, http.StatusOK, admin.get(pages[name]).status)
				slowest = max(slowest, time.Since(began))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/page")
			b.ReportMetric(slowest.Seconds()*1000, "ms-slowest")
		})
	}
}
