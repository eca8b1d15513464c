package dial

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// An icmpWatch keeps a socket open after package net has given it up, in order to
// read its queue of errors. An ICMP message that ends a connect is put there.
type icmpWatch struct {
	fd   int
	open bool
}

// start does nothing if it fails. A rejection then looks like a refusal.
func (w *icmpWatch) start(socket syscall.RawConn) {
	w.stop()
	_ = socket.Control(func(fd uintptr) {
		var err error
		w.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
		w.open = err == nil
	})
}

func (w *icmpWatch) saw() bool {
	if !w.open {
		return false
	}
	_, _, _, _, err := unix.Recvmsg(w.fd, make([]byte, 1), nil, unix.MSG_ERRQUEUE|unix.MSG_DONTWAIT)
	return err == nil
}

func (w *icmpWatch) stop() {
	if w.open {
		_ = unix.Close(w.fd) // Nothing was written to it.
		w.open = false
	}
}
