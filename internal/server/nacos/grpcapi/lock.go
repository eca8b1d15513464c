package grpcapi

import (
	"context"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// Both times are Nacos's.
const (
	defaultLockTime = 30 * time.Second
	longestLockTime = 30 * time.Minute
)

func operateLock(ctx context.Context, c call, req wire.LockOperationRequest) (_ any, err error) {
	response := wire.LockOperationResponse{Response: wire.OK()}
	switch {
	case req.Lock.LockType != "NACOS_LOCK":
		err = fault.Errorf(fault.Unsupported, "lock type %q is not supported; use NACOS_LOCK", shorten(req.Lock.LockType))
	case req.Operation == "ACQUIRE":
		response.Result, err = ops.AcquireLock.Do(ctx, c.ops, c.caller(), ops.LockRequest{Key: req.Lock.Key, Lasting: lockTime(req.Lock.ExpiredTime)})
	case req.Operation == "RELEASE":
		response.Result, err = ops.ReleaseLock.Do(ctx, c.ops, c.caller(), ops.LockRequest{Key: req.Lock.Key})
	default:
		err = fault.Errorf(fault.Invalid, "the lock operation must be ACQUIRE or RELEASE")
	}
	return response, err
}

func lockTime(millis *int64) time.Duration {
	if millis == nil || *millis < 0 {
		return defaultLockTime
	}
	return time.Duration(min(*millis, longestLockTime.Milliseconds())) * time.Millisecond
}
