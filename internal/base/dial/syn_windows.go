package dial

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// sendOneSYN makes a refusal show at once. Windows otherwise tries again for
// 2 s, and package net turns that off only for loopback, with this same call.
func sendOneSYN(socket syscall.RawConn) {
	const sioTCPInitialRTO = windows.IOC_IN | windows.IOC_VENDOR | 17
	params := struct {
		rtt             uint16
		retransmissions uint8
	}{rtt: 0xffff, retransmissions: 0xfe} // The system's default, and none.
	// If this fails, a refusal only looks like silence.
	_ = socket.Control(func(fd uintptr) {
		var returned uint32
		_ = windows.WSAIoctl(windows.Handle(fd), sioTCPInitialRTO, (*byte)(unsafe.Pointer(&params)), uint32(unsafe.Sizeof(params)), nil, 0, &returned, nil, 0)
	})
}
