package config

import (
	"context"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// scanChunk is how many configs one transaction reads: a long one would hold up
// a write that has to grow the file.
const scanChunk = 256

// Scan is a cheaper Each for searching. The content is valid only during the
// visit, and is empty for a version that has left the history meanwhile.
func (s *Store) Scan(ctx context.Context, configs []*Config, visit func(c *Config, content []byte)) error {
	var pacer timeslice.Pacer
	for chunk := range slices.Chunk(configs, scanChunk) {
		pacer.Spend(len(chunk))
		err := s.log.View(func(r durable.Reader) error {
			for _, c := range chunk {
				if c.Main != nil {
					visit(c, r.Get(contents, ordinal(c.Main.ID)))
				}
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}
