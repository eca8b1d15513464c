package peer

import "errors"

// ErrNotSent comes on top of ErrUnreachable when a call certainly never left
// this node, so that repeating it cannot execute it twice.
var ErrNotSent = errors.New("the call was not sent")
