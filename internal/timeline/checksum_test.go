package timeline

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNoFlippedBitOfTheFileBecomesAnEvent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "timeline.jsonl")
	saved := []*entry{
		{Seq: 1, Event: Event{Kind: Backup, Actor: "alice"}}, {Seq: 2, Event: Event{Kind: Freeze, Actor: "bob"}}, {Seq: 3, Event: Event{Kind: Edited}},
	}
	require.NoError(t, (&file{path: path}).save(saved))
	sound, err := os.ReadFile(path)
	require.NoError(t, err)
	for at := range sound {
		spoiled := bytes.Clone(sound)
		spoiled[at] ^= 1 << (at % 3)
		require.NoError(t, os.WriteFile(path, spoiled, 0o600))
		f, loaded := &file{path: path}, 0
		require.NoError(t, f.load(func(e *entry) {
			require.Contains(t, saved, e, "byte %d", at)
			loaded++
		}))
		require.Positive(t, loaded, "the other lines are kept")
	}
}
