package console_test

import (
	"fmt"
	"html"
	"net/url"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/ops"
)

func TestAReviewThatIsAPageOfItsOwnCarriesItsFormAndItsPlan(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v := s.stranger()
	s.put(settings, "a: 1")
	s.stage(settings, "a: 2")
	// approve sends nothing but what the review's page holds.
	approve := func(path string, typed url.Values) {
		page, approval := v.post(path, typed).body, form("step", "publish")
		require.Contains(t, page, "<html", path)
		for _, field := range regexp.MustCompile(`type="hidden" name="(.+?)" value="(.*?)"`).FindAllStringSubmatch(page, -1) {
			approval.Add(field[1], html.UnescapeString(field[2]))
		}
		v.do(path, approval)
	}

	id := s.show(settings).Config.ID
	approve(fmt.Sprint("/configs/clone?id=", id), form("to", "public", "policy", "abort", fmt.Sprint("dataId-", id), "copy.yaml"))
	assert.Equal(t, "a: 1", s.show(settings.Sibling("copy.yaml")).Content)

	staged, err := ops.GetRollout.Do(t.Context(), s.Ops(), s.admin, ops.NameConfig(settings))
	require.NoError(t, err)
	approve(at("/config/widen", settings, "version", "2", "revision", fmt.Sprint(staged.Revision)), form("percent", "35"))
	assert.Contains(t, v.get(at("/config/rollout", settings)).body, "<code>35%</code>")
}
