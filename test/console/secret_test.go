package console

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

func TestASecretIsMarkedThroughADraftAndItsOldVersionPurged(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, harness.WithAuth())
	require.NoError(t, n.Publish("db.properties", "password=leaked\n"))
	b := openAs(t, n, harness.AdminUser)
	b.visit("/config/edit?dataId=db.properties")
	b.retype("leaked", "changed")
	b.click("[name=secret]")
	b.visit("/config/edit?dataId=db.properties&again")
	b.see("#draft", "restored")
	b.click("#review")
	b.publish()
	b.see("h1 .secret", "secret")

	b.visit("/config/version?dataId=db.properties&version=1")
	b.click("#purge")
	b.see("#plan", "db.properties")
	b.click("#confirm")
	b.see("#history", "Version 2")
	require.NotZero(t, n.TryRun("config", "get", "db.properties", "--at", "1").Code)
}
