package httpcaller

import (
	"net/http"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

var statusOf = map[fault.Kind]int{
	fault.Invalid:         http.StatusBadRequest,
	fault.NotFound:        http.StatusNotFound,
	fault.Exists:          http.StatusConflict,
	fault.Conflict:        http.StatusConflict,
	fault.Unauthenticated: http.StatusUnauthorized,
	fault.Forbidden:       http.StatusForbidden,
	fault.TooLarge:        http.StatusRequestEntityTooLarge,
	fault.Throttled:       http.StatusTooManyRequests,
	fault.Unavailable:     http.StatusServiceUnavailable,
	fault.Unsupported:     http.StatusNotImplemented,
	fault.Internal:        http.StatusInternalServerError,
}

// StatusOf returns the status with which the API and the console tell a caller of an error.
func StatusOf(kind fault.Kind) int { return statusOf[kind] }
