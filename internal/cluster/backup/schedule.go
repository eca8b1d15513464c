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

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
)

const (
	// stampLayout sorts by time, and has no colon, which Windows would refuse.
	stampLayout = "20060102T150405Z"
	fileSuffix  = ".backup"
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
}

// Schedule takes backups by a Plan. The directory is its only memory, so a
// restart changes nothing, and nodes that share the directory share the work.
//
// Only files of the present cluster count and are ever deleted: a node that
// lost its data and began anew must not rotate the good backups away.
type Schedule struct {
	Plan
	source   *Source
	logger   *slog.Logger
	newest   prometheus.Gauge
	failures prometheus.Counter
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
		newest := taken[len(taken)-1]
		s.newest.Set(float64(newest.Unix()))
		if wait := time.Until(newest.Add(s.Every)); wait > 0 {
			return wait, nil
		}
	}
	if err := s.take(ctx); err != nil {
		return s.Every, err
	}
	for _, when := range taken[:max(0, len(taken)+1-s.Keep)] {
		if err := remove(s.path(when)); err != nil {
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
	if _, err = Save(ctx, path, func(w io.Writer) error { return b.Encode(ctx, w) }); err == nil {
		s.logger.Info("took a scheduled backup", "file", path, "index", b.Index)
	}
	return err
}

func (s *Schedule) prefix() string { return "rollcall-" + s.source.cluster.ID() + "-" }

func (s *Schedule) path(when time.Time) string {
	return filepath.Join(s.Dir, s.prefix()+when.UTC().Format(stampLayout)+fileSuffix)
}

// survey returns the times of this cluster's backups, oldest first, and clears
// away what crashes left. A file dated in the future, by a clock that was
// wrong, neither puts off the next backup nor takes the place of a real one.
func (s *Schedule) survey() (taken []time.Time, err error) {
	entries, err := os.ReadDir(s.Dir)
	for _, entry := range entries {
		rest, ours := strings.CutPrefix(entry.Name(), s.prefix())
		if !ours {
			continue
		}
		if when, err := time.Parse(stampLayout+fileSuffix, rest); err == nil && !when.After(time.Now()) {
			taken = append(taken, when)
		} else if info, err := entry.Info(); err == nil && strings.HasSuffix(rest, partialSuffix) && time.Since(info.ModTime()) > abandonedAfter {
			_ = remove(filepath.Join(s.Dir, entry.Name())) // The next survey tries again.
		}
	}
	return taken, err
}

// remove allows for another node that shares the directory.
func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
