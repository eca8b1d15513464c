package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"testing"

	"github.com/rollcall-registry/rollcall/internal/plan"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// The edit lands before, during or after the approval. In each case it is the last word.
func TestATransferNeverReplacesAnEditThatRacesIt(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v, copied := s.stranger(), config.Key{Namespace: "staging", Group: "SHOP", DataID: settings.DataID}
	v.do("/namespaces", form("ns", "staging", "name", "Staging"))
	s.put(settings, "from: source")
	s.put(copied, "from: target")
	for path, fields := range map[string]url.Values{
		fmt.Sprint("/configs/clone?id=", s.show(settings).Config.ID): form("to", "staging", "policy", "overwrite"),
		"/configs/import": form("to", "staging", "policy", "overwrite", "archive:a.zip", v.get("/configs/export?ns=public").body),
	} {
		for round := range 25 {
			_, approval := v.review(path, fields)
			theirs := fmt.Sprint("theirs: ", round)
			var rival sync.WaitGroup
			rival.Go(func() {
				_, err := ops.PutConfig.Do(t.Context(), s.Ops(), s.admin, ops.ForConfig(copied, editor.Put{Content: theirs}))
				assert.NoError(t, err)
			})
			got := v.post(path, approval)
			rival.Wait()
			now := s.show(copied)
			require.Equal(t, theirs, now.Content, path)
			if got.status != http.StatusSeeOther {
				require.Contains(t, got.body, "nothing was done")
				require.Contains(t, got.body, fmt.Sprint("Version ", now.Number))
			}
		}
	}
}

func TestACloneIsBoundToWhatItsDryRunShowed(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	s.put(settings, "from: source")
	for _, c := range []struct {
		name      string
		exists    bool
		meanwhile func(target config.Key)
		want      error
	}{
		{"untouched", true, func(config.Key) {}, nil},
		{"edited", true, func(target config.Key) { s.put(target, "theirs: 1") }, plan.ErrStale},
		{"created", false, func(target config.Key) { s.put(target, "theirs: 1") }, plan.ErrStale},
		{"staged", true, func(target config.Key) { s.stage(target, "theirs: 1") }, plan.ErrStale},
		{"source-edited", true, func(config.Key) { s.put(settings, "from: unseen") }, plan.ErrStale},
	} {
		target := settings.Sibling(c.name)
		if c.exists {
			s.put(target, "from: target")
		}
		req := ops.ConfigClone{
			Transfer: editor.Transfer{Namespace: target.Namespace, Policy: config.Overwrite, Review: plan.Review{DryRun: true}}, Items: []editor.CloneItem{{ID: s.show(settings).Config.ID, DataID: c.name}},
		}
		rehearsed, err := ops.CloneConfigs.Do(t.Context(), s.Ops(), s.admin, req)
		require.NoError(t, err)
		c.meanwhile(target)
		req.Review = plan.Review{Plan: rehearsed.Plan.ID}
		_, err = ops.CloneConfigs.Do(t.Context(), s.Ops(), s.admin, req)
		assert.ErrorIs(t, err, c.want, c.name)
		assert.Equal(t, c.want == nil, s.show(target).Message == "cloned", c.name)
	}
}

func TestACloneEndsOnlyARolloutThatItsReviewNamed(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v, copied := s.stranger(), settings.Sibling("copy.yaml")
	s.put(settings, "from: source")
	s.put(copied, "from: target")
	id := s.show(settings).Config.ID
	clone := fmt.Sprint("/configs/clone?id=", id)
	_, approval := v.review(clone, form("to", "public", "policy", "overwrite", fmt.Sprint("dataId-", id), copied.DataID))
	s.stage(copied, "theirs: 1")

	shown, approval := v.review(clone, approval)
	assert.Regexp(t, "(?s)nothing was done.*Rollout", shown)
	assert.NotNil(t, s.show(copied).Config.Gray(config.Staged))
	v.do(clone, approval)
	assert.Equal(t, "from: source", s.show(copied).Content)
}
