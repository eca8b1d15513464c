package timeline

import (
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"os"

	"github.com/google/renameio/v2/maybe"
)

// A cursor is how far the webhook has got. It is kept beside the store's file.
type cursor struct {
	header
	// Sent is the number of the last entry that needs no sending.
	Sent uint64 `json:"sent"`
	// Missing counts the numbers up to Sent that had no entry and are not yet
	// reported, less those that restarts have skipped.
	Missing int64 `json:"missing,omitempty"`
}

func cursorPath(s *Store) string { return s.file.path + ".sent" }

// loadCursor resumes where the last run stopped. A new webhook starts with this
// run's events, and one whose cursor is damaged with the oldest.
func loadCursor(s *Store, log *slog.Logger) (cursor, error) {
	c := cursor{header: header{Format: formatVersion}, Sent: s.opened}
	text, err := os.ReadFile(cursorPath(s))
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	var saved cursor
	err = errors.Join(err, json.Unmarshal(text, &saved))
	if saved.Format > formatVersion {
		return c, saved.tooNew(cursorPath(s))
	}
	if err != nil || saved.Sent > s.opened {
		log.Warn("the webhook's position is damaged, so it is sent the whole timeline", "file", cursorPath(s), "error", err)
		saved = cursor{Sent: s.loaded}
		if entries, _ := s.snapshot(); len(entries) > 0 {
			saved.Sent = entries[0].Seq - 1
		}
		saved.Missing = -maxLoadedSeq // How many are missing is unknown.
	}
	c.Sent, c.Missing = saved.Sent, saved.Missing-int64(s.opened-max(s.loaded, saved.Sent))
	return c, nil
}

func (c cursor) save(s *Store) error {
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return maybe.WriteFile(cursorPath(s), text, 0o600)
}

// past returns the cursor behind entries, and how many events were dropped. That
// is known only once it is past opened, and so past every skipped number.
func (c cursor) past(entries []*entry, opened uint64) (next cursor, dropped uint64) {
	last := entries[len(entries)-1].Seq
	c.Sent, c.Missing = last, c.Missing+int64(last-c.Sent)-int64(len(entries))
	if last > opened {
		dropped, c.Missing = uint64(max(0, c.Missing)), 0
	}
	return c, dropped
}
