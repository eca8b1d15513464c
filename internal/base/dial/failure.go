package dial

import (
	"errors"
	"slices"
	"syscall"
)

// The errors of Windows's sockets, which do not match syscall's names there. No
// other system has such numbers, so they need no build tag and are tested on all.
const (
	wsaEMFILE        = 10024
	wsaEADDRNOTAVAIL = 10049
	wsaENETUNREACH   = 10051
	wsaENOBUFS       = 10055
	wsaECONNREFUSED  = 10061
	wsaEHOSTUNREACH  = 10065
)

// Refused reports whether err says that nothing listens on the port.
func Refused(err error) bool { return isAny(err, syscall.ECONNREFUSED, wsaECONNREFUSED) }

// NoRoute reports whether err says that there is no way to the host.
func NoRoute(err error) bool {
	return isAny(err, syscall.EHOSTUNREACH, syscall.ENETUNREACH, wsaEHOSTUNREACH, wsaENETUNREACH)
}

// Exhausted reports whether err says that this machine is out of sockets or ports.
func Exhausted(err error) bool {
	return isAny(err, syscall.EMFILE, syscall.ENFILE, syscall.EADDRNOTAVAIL, wsaEMFILE, wsaEADDRNOTAVAIL, wsaENOBUFS)
}

func isAny(err error, numbers ...syscall.Errno) bool {
	number, ok := errors.AsType[syscall.Errno](err)
	return ok && slices.Contains(numbers, number)
}
