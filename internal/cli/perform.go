package cli

import "context"

// This file goes once every command calls an ops.Operation.

// perform sends a request that has no answer, and says what was done.
func (r *remote) perform(ctx context.Context, t *terminal, req request, format string, args ...any) error {
	_, err := show(ctx, t, r, req, func(struct{}) { t.printf(format, args...) })
	return err
}
