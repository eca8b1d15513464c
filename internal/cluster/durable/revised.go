package durable

import (
	"context"
	"errors"
)

// Revised is Command for a command that has gained fields, which a node of an
// earlier version would drop. strip returns the command without them, and whether
// it had any. With them it is of the kind revised, and while a member does not
// know that kind it is proposed without them, so that an upgrade holds up no write.
func Revised[C, R any](log Log, kind, revised string, apply func(Tx, C) (R, error), strip func(C) (C, bool)) func(context.Context, C) (R, error) {
	proposeOld, proposeNew := Command(log, kind, apply), Command(log, revised, apply)
	return func(ctx context.Context, command C) (R, error) {
		stripped, differs := strip(command)
		if differs {
			if result, err := proposeNew(ctx, command); !errors.Is(err, ErrNotUpgraded) {
				return result, err
			}
		}
		return proposeOld(ctx, stripped)
	}
}
