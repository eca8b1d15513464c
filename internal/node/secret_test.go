package node_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/archive"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

func (v vault) export(caller auth.Caller) []byte {
	var zipped bytes.Buffer
	file, err := as(v, caller, ops.ExportConfigs, ops.ConfigSelection{Namespace: "public"})
	require.NoError(v, err)
	require.NoError(v, file.Write(&zipped))
	return zipped.Bytes()
}

func (v vault) isSecret(key config.Key) bool {
	return must(v, ops.ShowConfig, ops.ConfigGray{Key: key}).Secret
}

func archiveOf(t *testing.T, key config.Key, content string) []byte {
	var file bytes.Buffer
	w := archive.NewWriter(&file, archive.Typed)
	require.NoError(t, w.Add(&config.Config{Key: key}, config.Document{Version: config.Version{Key: key, Meta: config.Meta{Type: "text"}}, Content: content}))
	require.NoError(t, w.Close())
	return file.Bytes()
}

func TestARightGuessGetsTheAnswerOfAWrongOne(t *testing.T) {
	t.Parallel()
	v, ordinary := newVault(t, "on"), payment.Sibling("ordinary")
	v.put(ordinary, paymentContent, nil)
	writer, blind := addUser(t, v.node, "writer", "*", auth.ReadWrite).caller(), addUser(t, v.node, "blind", "*", auth.Write).caller()
	shown := func(result any, err error) string {
		text, _ := json.Marshal([]any{result, err})
		return string(text)
	}
	importing := func(who auth.Caller, key config.Key, policy config.Policy) func(string) string {
		return func(guess string) string {
			return shown(as(v, who, ops.ImportConfigs, ops.ConfigImport{Transfer: editor.Transfer{Namespace: "public", Policy: policy}, RawBody: archiveOf(t, key, guess)}))
		}
	}
	release := func(guess string) ops.ReleaseRequest {
		return ops.ReleaseRequest{ConfigName: ops.NameConfig(payment.Sibling("mine.json")), Body: editor.Release{Files: []editor.File{{DataID: payment.DataID, Content: guess}}}}
	}
	watch := func(guess string) ops.ConfigWatches {
		return ops.ConfigWatches{Watches: []listen.Watch{{Key: payment, MD5: config.MD5([]byte(guess))}, {Key: payment.Sibling("absent")}}}
	}
	for name, ask := range map[string]func(guess string) string{
		"skip":                   importing(writer, payment, config.Skip),
		"abort":                  importing(writer, payment, config.Abort),
		"skip, without reading":  importing(blind, ordinary, config.Skip),
		"abort, without reading": importing(blind, ordinary, config.Abort),
		"casMd5": func(guess string) string {
			return shown(as(v, writer, ops.PublishConfig, ops.Publication{Key: payment, Content: guess, IfMD5: config.MD5([]byte(guess))}))
		},
		"dry run": func(guess string) string {
			return shown(as(v, writer, ops.PutConfig, ops.ForConfig(payment, editor.Put{Content: guess, Options: editor.Options{Review: plan.Review{DryRun: true}}})))
		},
		"check":   func(guess string) string { return shown(as(v, writer, ops.CheckRelease, release(guess))) },
		"release": func(guess string) string { return shown(as(v, writer, ops.PutRelease, release(guess))) },
		"poll":    func(guess string) string { return shown(as(v, writer, ops.PollConfigs, watch(guess))) },
		"search": func(guess string) string {
			page, err := as(v, writer, ops.BrowseConfigs, config.Browsing{Text: payment.DataID, Content: guess})
			return shown(page.Total, err)
		},
	} {
		require.Equal(t, ask("card-key: content-rush"), ask(paymentContent), name)
	}

	for who, key := range map[*auth.Caller]config.Key{&writer: payment, &blind: ordinary} {
		outcome, err := as(v, *who, ops.PutConfig, ops.ForConfig(key, editor.Put{Content: paymentContent}))
		require.NoError(t, err)
		require.Len(t, outcome.Changes, 1, "the same text is written again")
		require.NotRegexp(t, telltale, shown(outcome, nil))
	}
}

func TestTheMarkGoesWhereTheContentGoes(t *testing.T) {
	t.Parallel()
	v := newVault(t, "on")
	writer := addUser(t, v.node, "writer", "*", auth.ReadWrite).caller()
	in := func(namespace string) config.Key {
		must(v, ops.CreateNamespace, ops.Body(config.Namespace{ID: namespace, Name: namespace}))
		return config.Key{Namespace: namespace, Group: payment.Group, DataID: payment.DataID}
	}
	copied, cloned, imported, fromNacos := in("copied"), in("cloned"), in("imported"), in("nacos")
	whole := v.export(v.root)
	must(v, ops.CopyConfigs, editor.Copy{FromNamespace: "public", Namespace: "copied"})
	must(v, ops.CloneConfigs, ops.ConfigClone{Transfer: editor.Transfer{Namespace: "cloned", AsNacos: true}, Items: []editor.CloneItem{{ID: 1}}})
	must(v, ops.ImportConfigs, ops.ConfigImport{Transfer: editor.Transfer{Namespace: "imported"}, RawBody: whole})
	_, err := as(v, writer, ops.ImportConfigs, ops.ConfigImport{Transfer: editor.Transfer{Namespace: "nacos", AsNacos: true}, RawBody: whole})
	require.ErrorIs(t, err, auth.ErrNoRight, "the mark is neither set nor dropped without the right")
	must(v, ops.ImportConfigs, ops.ConfigImport{Transfer: editor.Transfer{Namespace: "nacos", AsNacos: true}, RawBody: whole})
	for _, key := range []config.Key{copied, cloned, imported, fromNacos} {
		require.True(t, v.isSecret(key), key)
	}

	// What has no mark leaves it as it is.
	must(v, ops.RecoverConfigs, ops.ConfigRecovery{Recovery: editor.Recovery{Namespace: "copied"}, RawBody: archiveOf(t, payment, "other")})
	require.True(t, v.isSecret(copied))
	v.remove(copied)
	v.node.Restart()
	v.publish(ops.Publication{Key: copied, Content: "again"})
	require.True(t, v.isSecret(copied))

	// An export without the right says what it lacks.
	v.put(payment.Sibling("open"), "open", nil)
	partial, err := archive.Read(v.export(writer), "public", config.Limits{}.WithDefaults())
	require.NoError(t, err)
	require.Len(t, partial.Changes, 1)
	require.Len(t, partial.Lost, 2)
	require.Contains(t, partial.Lost[1].Reason.Text, "it is secret")
}

func TestThePastStaysSecretAfterTheMarkIsGone(t *testing.T) {
	t.Parallel()
	v := newVault(t, "on")
	writer := addUser(t, v.node, "writer", "*", auth.ReadWrite)
	unmark := ops.ForConfig(payment, editor.Put{Content: "no password here", Secret: new(false)})
	_, err := as(v, writer.caller(), ops.PutConfig, unmark)
	require.ErrorIs(t, err, auth.ErrNoRight)
	_, err = as(v, v.root, ops.PutConfig, unmark)
	require.ErrorContains(t, err, "gray versions")
	must(v, ops.RemoveConfig, ops.ConfigDeletion{ConfigName: ops.NameConfig(payment), Beta: true})
	must(v, ops.RemoveConfig, ops.ConfigDeletion{ConfigName: ops.NameConfig(payment), Tag: "blue"})
	must(v, ops.PutConfig, unmark)

	history, err := as(v, writer.caller(), ops.ListConfigVersions, payment)
	require.NoError(t, err)
	require.Len(t, history, 1)
	for _, route := range allProbes(t, v.node) {
		if strings.HasPrefix(route.line, "GET ") && !strings.Contains(route.route, "stream") {
			for _, p := range variants(route) {
				_, answer := p.send(writer)
				require.NotRegexp(t, telltale, unpacked(answer), p.line)
			}
		}
	}
	madeUp := payment.Sibling("made-up.json")
	v.put(madeUp, `{"format":"rollcall-release/1","configs":{"payment":{"sha256":"`+config.SHA256([]byte(paymentContent))+`"}}}`, nil)
	_, err = as(v, writer.caller(), ops.RestoreConfig, ops.ForConfig(madeUp, editor.Restore{Version: 1}))
	require.ErrorIs(t, err, config.ErrNoVersion, "as for a wrong guess")
	_, err = as(v, writer.caller(), ops.RestoreConfig, ops.ForConfig(payment, editor.Restore{Version: 1}))
	require.ErrorIs(t, err, auth.ErrNoRight)
	must(v, ops.RestoreConfig, ops.ForConfig(payment, editor.Restore{Version: 1}))
	require.True(t, v.isSecret(payment), "a restore brings the mark back")
}
