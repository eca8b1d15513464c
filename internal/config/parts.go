package config

import (
	"cmp"
	"context"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

// ForArchive returns the limits with those of an archive in place of a batch's.
func (l Limits) ForArchive() Limits {
	l.BatchBytes, l.BatchConfigs = max(l.BatchBytes, l.ArchiveBytes), max(l.BatchConfigs, l.ArchiveConfigs)
	return l
}

// ArchiveFileBytes bounds an archive as it is packed. One of files that do not shrink is larger than they are.
func (l Limits) ArchiveFileBytes() int64 { return int64(max(2*l.BatchBytes, l.ArchiveBytes)) }

// Parts cuts a write that Try has returned into batches, each of which rests on what the
// trial saw of its configs. The configs in rollouts go first, as replacing one changes the others.
func (t Trial) Parts(w Write) (parts []Write) {
	limits := t.store.limits
	if !w.InParts || limits.ValidateWrite(w) == nil {
		return []Write{w}
	}
	var staged, covered []Transition
	before := make(map[Key]Transition, len(t.Configs))
	for _, c := range t.Configs {
		before[c.Before.Key] = c
		if c.Before.Gray(Staged) != nil {
			staged = append(staged, c)
		}
	}
	rank := func(c Change) int {
		if before[c.Key].Before.Gray(Staged) != nil {
			return 0
		}
		return 1
	}
	changes := slices.SortedStableFunc(slices.Values(w.Changes), func(a, b Change) int { return cmp.Compare(rank(a), rank(b)) })
	for covered = staged; len(changes) > 0; covered = nil {
		count, size := 0, 0
		for ; count < len(changes); count++ {
			c := changes[count]
			size += Step{Content: c.Content, Meta: c.Meta}.Size()
			if count > 0 && limits.CheckBatch(count+1, size) != nil {
				break
			}
			if rank(c) > 0 {
				covered = append(covered, before[c.Key])
			}
		}
		w.Changes, w.If = changes[:count], Trial{Configs: covered}.premise()
		parts, changes = append(parts, w), changes[count:]
	}
	return parts
}

// WriteParts commits writes one after another, also if its caller leaves. If
// one fails after the first, the error says how far it came.
func (s *Store) WriteParts(ctx context.Context, parts []Write) (all Result, err error) {
	for i, part := range parts {
		result, err := s.Write(ctx, part)
		if err != nil && i > 0 {
			return all, fault.New(fault.KindOf(err), "archive.partly-written", len(all.Written), fault.From(err))
		} else if err != nil {
			return all, err
		}
		all.Written, all.Rollouts = append(all.Written, result.Written...), append(all.Rollouts, result.Rollouts...)
		ctx = context.WithoutCancel(ctx)
	}
	return all, nil
}
