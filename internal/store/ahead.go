package store

import (
	"slices"

	"github.com/hashicorp/raft"
)

// These bound what one transaction takes beyond the batch that Raft gave.
const (
	aheadEntries = 256
	aheadBytes   = 4 << 20
)

// withCommitted adds the commands that were committed while a batch waited for
// its turn. Raft hands over the batches as the log took them, and each would
// cost two syncs of the state. When it gets to the added ones, they are skipped.
func (s *Store) withCommitted(batch []*raft.Log) []*raft.Log {
	select {
	case <-s.transport.started:
	default:
		return batch
	}
	batch = slices.Clip(batch)
	next := batch[len(batch)-1].Index + 1
	end := min(s.raft.CommitIndex()+1, next+aheadEntries)
	for size := 0; next < end && size < aheadBytes; next++ {
		entry := new(raft.Log)
		if s.log.GetLog(next, entry) != nil || entry.Type != raft.LogCommand {
			break
		}
		batch, size = append(batch, entry), size+len(entry.Data)
	}
	return batch
}
