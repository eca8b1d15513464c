package audit

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

func (w *world) publishFive() {
	for i := range 5 {
		pass(time.Minute)
		w.publish("ann", "db"+strconv.Itoa(i))
	}
}

func TestAnExportShowsTampering(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		w.publishFive()
		whole, head := w.export(Filter{}), w.head()
		lines := slices.Collect(strings.Lines(whole)) // The beginning of the log, and five changes.
		without := func(i int) string { return strings.Join(slices.Delete(slices.Clone(lines), i, i+1), "") }
		edited := func(old, with string) string {
			require.Contains(t, lines[3], old)
			return strings.Replace(whole, lines[3], strings.Replace(lines[3], old, with, 1), 1)
		}
		for problem, export := range map[string]string{
			"line 4: record 3 of configs does not match its hash": edited(`"ann"`, `"bob"`),
			"does not say what its code":                          edited(`"detail":"version 1`, `"detail":"version 2`),
			"does not match its hash":                             edited(`{"code":"join.colon"`, `{"text":"lie","code":"join.colon"`),
			"line 4 is no record":                                 edited(`"user"`, `"user":"bob","user"`),
			"is no record of an export":                           edited(`"user"`, `"approved":true,"user"`),
			"record 1 of configs is missing":                      without(1),
			"record 3 of configs is missing":                      without(3),
			"configs ends before record 5":                        without(5),
			"admin ends before record 1":                          without(0),
			"repeated or out of order":                            whole + lines[2],
			"line 6 is no record":                                 whole[:len(whole)-20],
			"line 7 is no record":                                 whole + strings.Repeat("x", maxLine+1),
		} {
			_, err := VerifyExport(strings.NewReader(export), head, false)
			require.ErrorIs(t, err, ErrBroken, problem)
			require.ErrorContains(t, err, problem)
		}
		_, err := VerifyExport(strings.NewReader(""), nil, true)
		require.ErrorContains(t, err, "no records")

		verified, err := VerifyExport(strings.NewReader(without(5)), nil, false)
		require.NoError(t, err, "only a head shows that the end is gone")
		require.False(t, verified.Anchored)

		recent := w.export(Filter{Since: time.Now().Add(-90 * time.Second)})
		verified, err = VerifyExport(strings.NewReader(recent), head, true)
		require.NoError(t, err)
		require.Equal(t, 2, verified.Records)
		_, err = VerifyExport(strings.NewReader(without(3)), head, true)
		require.ErrorContains(t, err, "is missing")
		_, err = VerifyExport(strings.NewReader(recent), Head{Admin: head[Admin]}, true)
		require.ErrorContains(t, err, "vouches for none")

		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(whole)
		require.NoError(t, err)
		for _, saved := range []string{whole, "\ufeff" + whole, strings.ReplaceAll(whole, "\n", "\r\n") + "\r\n", strings.TrimSpace(whole), utf16} {
			verified, err := VerifyExport(strings.NewReader(saved), head, false)
			require.NoError(t, err)
			require.Equal(t, Verified{6, head.String(), true}, verified)
		}
	})
}

func TestTheStoredLogShowsTampering(t *testing.T) {
	alter := func(tx durable.Tx, number uint64) {
		raw := string(tx.Get(Configs.bucket(), keyOf(number)))
		tx.Put(Configs.bucket(), keyOf(number), []byte(strings.Replace(raw, "ann", "bob", 1)))
	}
	for problem, tamper := range map[string]func(durable.Tx){
		"record 4 of configs does not follow from record 3": func(tx durable.Tx) { alter(tx, 3) },
		"record 5 of configs is not the one in the head":    func(tx durable.Tx) { alter(tx, 5) },
		"record 3 of configs is missing":                    func(tx durable.Tx) { tx.Delete(Configs.bucket(), keyOf(3)) },
		"configs ends before record 5":                      func(tx durable.Tx) { tx.Delete(Configs.bucket(), keyOf(5)) },
		"cannot be read":                                    func(tx durable.Tx) { tx.Put(Configs.bucket(), keyOf(2), []byte("x")) },
		"record 2 of configs is missing": func(tx durable.Tx) {
			w, _ := openWriter(tx, Configs)
			w.Removed = 2
			require.NoError(t, w.save())
		},
	} {
		inWorld(t, Options{}, func(t *testing.T, w *world) {
			w.publishFive()
			w.requireSound()
			w.tamper(tamper)
			_, err := w.audit.Verify(t.Context(), nil)
			require.ErrorContains(t, err, problem)
		})
	}
}

func TestOnlyAHeadFromElsewhereShowsAChainThatWasHashedAnew(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		w.publishFive()
		kept := w.head()
		w.publishFive()
		verified, err := w.audit.Verify(t.Context(), kept)
		require.NoError(t, err)
		require.True(t, verified.Anchored)

		all := w.records(Filter{Streams: []Stream{Configs}})
		all[1].User = "bob"
		w.tamper(func(tx durable.Tx) {
			forged := writer{chain{Limit: 1 << 20, Hash: make([]byte, sha256.Size)}, tx, Configs}
			for _, r := range all {
				forged.add(r)
			}
			require.NoError(t, forged.save())
		})
		_, err = w.audit.Verify(t.Context(), nil)
		require.NoError(t, err)
		_, err = w.audit.Verify(t.Context(), kept)
		require.ErrorContains(t, err, "the log was rewritten")
	})
}

func TestAnExportThatACutOvertakesStillVerifies(t *testing.T) {
	inWorld(t, Options{Size: 1 << 20}, func(t *testing.T, w *world) {
		fill := func() {
			for range 1500 {
				w.publish("ann", "db")
			}
		}
		fill()
		var export strings.Builder
		for r, err := range w.audit.All(t.Context(), Filter{}) {
			require.NoError(t, err)
			if export.Len() == 0 {
				fill()
			}
			require.NoError(t, json.NewEncoder(&export).Encode(r))
		}
		require.Greater(t, w.extent(Configs).Removed, uint64(2*blockSize))
		_, err := VerifyExport(strings.NewReader(export.String()), w.head(), false)
		require.NoError(t, err)
	})
}
