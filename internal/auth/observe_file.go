package auth

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2/maybe"
)

const (
	// reportFile keeps a node's observations across restarts.
	reportFile = "observed.json"
	savePeriod = 5 * time.Second
)

// loadReport goes on with the saved report. A start in another mode ends it, since it would have a gap.
func (s *Service) loadReport() {
	path, o := filepath.Join(s.options.DataDir, reportFile), s.observer
	if s.options.Mode != Observe {
		_ = os.Remove(path) // Mostly there is none.
		return
	}
	var saved Report
	text, err := os.ReadFile(path) //nolint:gosec // The operator names the directory.
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	if err != nil || saved.Since.IsZero() {
		if !errors.Is(err, fs.ErrNotExist) {
			s.options.Logger.Warn("the observe report begins anew, since the saved one cannot be read", "file", path, "error", err)
		}
		saved = Report{Since: time.Now()}
	}
	o.since, o.dropped, o.unsaved = saved.Since, saved.Dropped, true
	for _, line := range saved.Observations {
		o.lines.Add(line.Violation, &line)
	}
}

// saveReport writes the report if it has changed. What fails is tried again the next time.
func (s *Service) saveReport() {
	o := s.observer
	o.mu.Lock()
	unsaved := o.unsaved
	o.unsaved = false
	o.mu.Unlock()
	if !unsaved {
		return
	}
	text, err := json.Marshal(o.own())
	if err == nil {
		err = maybe.WriteFile(filepath.Join(s.options.DataDir, reportFile), text, 0o600)
	}
	if err != nil {
		s.options.Logger.Warn("cannot save the observe report", "error", err)
		o.mu.Lock()
		defer o.mu.Unlock()
		o.unsaved = true
	}
}
