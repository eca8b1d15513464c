package console_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/edits"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func TestAnEditShowsItsEndAndIsUndoneWhileItsInstanceIsAway(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v, key, query := s.stranger(), catalog.ServiceKey{Name: "cart"}, "?service=cart&ip=127.0.0.2&port=1"
	instance := catalog.Instance{Place: catalog.Place{Addr: catalog.Addr{IP: "127.0.0.2", Port: 1}}, Weight: 1, Healthy: true, Enabled: true, Ephemeral: true}
	require.NoError(t, nodetest.Change(t, s.Node, ops.Register, s.admin, ops.ServiceInstance{ServiceKey: key, Instance: instance}))
	listed := func() []naming.ListedEdit {
		list, err := ops.ListEdits.Do(t.Context(), s.Ops(), s.admin, edits.Target{})
		require.NoError(t, err)
		return list
	}
	v.do("/instance"+query, form("weight", "1", "lasts", "1h"))
	v.do("/instance"+query, form("weight", "1", "metadata", `{"zone": "<b>"}`, "lasts", "0s"))
	v.do("/instance/disable"+query, nil)
	require.Len(t, listed(), 2)
	assert.Equal(t, "weight=1", listed()[1].Edit.String(), "what was only sent back keeps its end")
	until := listed()[1].Until
	assert.WithinDuration(t, time.Now().Add(time.Hour), until, time.Minute)

	require.NoError(t, nodetest.Change(t, s.Node, ops.Deregister, s.admin, ops.ServiceAddress{ServiceKey: key, Addr: instance.Addr, Ephemeral: true}))
	for _, page := range []string{"/instance" + query, "/service?service=cart", "/services/edits"} {
		body := v.get(page).body
		for _, want := range []string{"When it is undone", "Disabled", "&lt;b&gt;", "Not registered", until.Format(time.DateTime)} {
			assert.True(t, strings.Contains(body, want), "%s lacks %q", page, want)
		}
	}
	assert.Contains(t, v.get("/instance/undo"+query).body, "weight=1")
	v.do("/instance/undo"+query, nil)
	assert.Empty(t, listed())
}
