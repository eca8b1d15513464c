package console_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func TestANamespaceIsNeitherHiddenNorMadeByMistake(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v, inside := s.stranger(), config.Key{Namespace: "prod", Group: "SHOP", DataID: "cart"}
	v.do("/namespaces", form("ns", "prod", "name", "Production"))
	s.put(inside, "1")
	s.register(catalog.ServiceKey{Namespace: "by-service", Group: "SHOP", Name: "orders"}, "127.0.0.2")
	assert.Regexp(t, "by-service</b> <span[^>]*>not created", v.get("/namespaces").body)
	for _, path := range []string{"/config/publish?dataId=cart&content=1", "/services/new?service=orders"} {
		assert.Contains(t, v.post(path+"&ns=prdo&group=SHOP", form("content", "1")).body, "did you mean &#34;prod&#34;", path)
	}

	assert.Contains(t, v.get("/namespace/delete?ns=prod&contents=delete").body, "<b>cart</b>")
	assert.Equal(t, http.StatusConflict, v.post("/namespace/delete?ns=prod", nil).status)
	v.do("/namespace/delete?ns=prod", form("contents", "keep"))
	assert.Regexp(t, "prod</b> <span[^>]*>not created", v.get("/namespaces").body)
	v.do("/namespace?ns=prod", form("name", "Production"))
	v.do("/namespace/delete?ns=prod", form("contents", "delete"))
	_, err := ops.ShowConfig.Do(t.Context(), s.Ops(), s.admin, ops.ConfigGray{Key: inside})
	require.ErrorIs(t, err, config.ErrNotFound)
	assert.NotContains(t, v.get("/namespaces").body, "<code>prod</code>")
}
