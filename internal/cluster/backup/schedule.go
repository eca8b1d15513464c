package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	// stampLayout sorts by time, and has no colon, which Windows would refuse.
	stampLayout = "20060102T150405Z"
	fileSuffix  = ".backup"
	// ageSuffix follows fileSuffix in the name of a backup that went to recipients.
	ageSuffix = ".age"
	// lookPeriod is the longest time between two looks at the directory, and so
	// between two attempts.
	lookPeriod = time.Minute
	// abandonedAfter is when a partial file that has not grown counts as left by a crash.
	abandonedAfter = time.Hour
)

// Plan says where backups go, how often, and how many stay.
type Plan struct {
	Dir   string
	Every time.Duration
	Keep  int
	// Recipients, if there are any, take the place of the data key.
	Recipients []age.Recipient
}

// Schedule takes backups by a Plan. The directory is its only memory, so a
// restart changes nothing, and nodes that share the directory share the work.
//
// Only files of the present cluster count and are ever deleted: a node that
// lost its data and began anew must not rotate the good backups away.
type Schedule struct {
	Plan
	// Audit, if set, is told of each backup.
	Audit    timeline.Recorder
	source   *Source
	logger   *slog.Logger
	newest   prometheus.Gauge
	failures prometheus.Counter
	// complaint is why the last look left backups without the data key.
	complaint string
}

// NewSchedule makes the plan's directory.
func NewSchedule(source *Source, plan Plan, logger *slog.Logger, metrics prometheus.Registerer) (*Schedule, error) {
	if err := os.MkdirAll(plan.Dir, 0o700); err != nil {
		return nil, err
	}
	metric.Gauge(metrics, "rollcall_backup_interval_seconds", "Time between scheduled backups.").Set(plan.Every.Seconds())
	return &Schedule{
		Plan: plan, source: source, logger: logger,
		newest:   metric.Gauge(metrics, "rollcall_backup_newest_timestamp_seconds", "When the newest scheduled backup was taken; 0 if there is none."),
		failures: metric.Counter(metrics, "rollcall_backup_failures_total", "Attempts at a scheduled backup that failed."),
	}, nil
}

// Run takes backups until ctx ends. The node must have its data.
func (s *Schedule) Run(ctx context.Context) {
	for {
		wait, err := s.round(ctx)
		if err != nil && ctx.Err() == nil {
			s.failures.Inc()
			s.logger.Error("the scheduled backup failed, and will be tried again", "dir", s.Dir, "error", err)
		}
		s.resealAll(ctx)
		if !clock.Sleep(ctx, min(wait, lookPeriod)) {
			return
		}
	}
}

// round takes a backup if one is due, and returns when to look again.
func (s *Schedule) round(ctx context.Context) (time.Duration, error) {
	taken, err := s.survey()
	if err != nil {
		return s.Every, err
	}
	if len(taken) == 0 {
		s.newest.Set(0)
	} else {
		newest := taken[len(taken)-1].time
		s.newest.Set(float64(newest.Unix()))
		if wait := time.Until(newest.Add(s.Every)); wait > 0 {
			return wait, nil
		}
	}
	if err := s.take(ctx); err != nil {
		return s.Every, err
	}
	for _, old := range taken[:max(0, len(taken)+1-s.Keep)] {
		if err := remove(old.path); err != nil {
			return 0, fmt.Errorf("delete an old backup: %w", err)
		}
	}
	return 0, nil
}

func (s *Schedule) take(ctx context.Context) error {
	path := s.path(time.Now())
	b, err := s.source.Take(ctx, false)
	if err != nil {
		return err
	}
	defer b.Close()
	if len(s.Recipients) > 0 {
		path += ageSuffix
		err = b.saveFor(ctx, path, s.Recipients)
	} else {
		_, err = Save(ctx, path, Keys{Data: b.keys}, func(w io.Writer) error { return b.Encode(ctx, w) })
	}
	if err == nil {
		s.logger.Info("took a scheduled backup", "file", path, "index", b.Index)
		if s.Audit != nil {
			s.Audit.Record(timeline.Event{Kind: timeline.Backup, Cause: "scheduled", Detail: message.NewDetail("audit.scheduled-backup", b.Index)})
		}
	}
	return err
}

func (s *Schedule) prefix() string { return "rollcall-" + s.source.cluster.ID() + "-" }

func (s *Schedule) path(when time.Time) string {
	return filepath.Join(s.Dir, s.prefix()+when.UTC().Format(stampLayout)+fileSuffix)
}

// A file is one of the scheduled backups.
type file struct {
	path string
	time time.Time
}

// survey returns this cluster's backups, oldest first, and clears
// away what crashes left. A file dated in the future, by a clock that was
// wrong, neither puts off the next backup nor takes the place of a real one.
func (s *Schedule) survey() (taken []file, err error) {
	entries, err := os.ReadDir(s.Dir)
	for _, entry := range entries {
		rest, ours := strings.CutPrefix(entry.Name(), s.prefix())
		if !ours {
			continue
		}
		if when, err := time.Parse(stampLayout+fileSuffix, strings.TrimSuffix(rest, ageSuffix)); err == nil && !when.After(time.Now()) {
			taken = append(taken, file{filepath.Join(s.Dir, entry.Name()), when})
		} else if info, err := entry.Info(); err == nil && strings.HasSuffix(rest, partialSuffix) && time.Since(info.ModTime()) > abandonedAfter {
			_ = remove(filepath.Join(s.Dir, entry.Name())) // The next survey tries again.
		}
	}
	return taken, err
}

// resealAll brings the backups that were taken without the data key, or with the one before, under it.
func (s *Schedule) resealAll(ctx context.Context) {
	keys := s.source.keys
	if keys.ID() == "" {
		return
	}
	taken, _ := s.survey() // round has reported a failure.
	var left []string
	for _, f := range taken {
		if strings.HasSuffix(f.path, ageSuffix) {
			continue
		}
		if changed, err := reseal(ctx, f.path, keys); err != nil && !errors.Is(err, fs.ErrNotExist) {
			left = append(left, fmt.Sprintf("%s: %v", f.path, err))
		} else if changed {
			s.logger.Info("sealed an earlier backup with the data key", "file", f.path)
		}
	}
	complaint := ""
	if len(left) > 0 {
		complaint = left[len(left)-1]
	}
	if complaint != "" && complaint != s.complaint && ctx.Err() == nil {
		s.logger.Warn("cannot seal earlier backups with the data key", "backups", len(left), "newest", complaint)
	}
	s.complaint = complaint
}

// remove allows for another node that shares the directory.
func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
