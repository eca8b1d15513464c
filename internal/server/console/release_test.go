package console_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAReleaseUndoesAHotfixOnlyWhenThatIsConfirmed(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v, release, member := s.stranger(), at("/release", manifest), manifest.Sibling("a.yaml")
	_, approval := v.review(release, form("rest", "leave", "files:a.yaml", "a: 1"))
	v.do(release, approval)
	for _, path := range []string{release, at("/config/restore", manifest, "version", "1")} {
		s.put(member, "a: hotfix")
		shown, approval := v.review(path, form("rest", "keep", "files:a.yaml", "a: 1"))
		assert.Contains(t, shown, "changed outside the release: a.yaml")
		assert.Equal(t, http.StatusConflict, v.post(path, approval).status)
		assert.Equal(t, "a: hotfix", s.show(member).Content)
		approval.Set("overwrite", "on")
		v.do(path, approval)
		assert.Equal(t, "a: 1", s.show(member).Content)
	}
}
