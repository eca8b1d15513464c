package h2

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Direct returns socket with reads and writes that do not tell Go's scheduler of
// their system calls, which never block. Told of each, it keeps a monitor awake and
// hands processors from thread to thread: without this, `rollcall bench query` costs the
// server 16% more CPU (the median of 17 rounds in turns). One goroutine may read at a time, and one write.
func Direct(socket net.Conn) net.Conn {
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return socket
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return socket // Its first read will say what is wrong.
	}
	d := &direct{Conn: socket, raw: raw}
	d.receive, d.send = d.in.receive, d.out.send
	return d
}

type direct struct {
	net.Conn
	raw     syscall.RawConn
	in, out transfer
	// These are the methods of in and out, bound once so that no call allocates.
	receive, send func(fd uintptr) (done bool)
}

// A transfer is the read or the write that is under way.
type transfer struct {
	data  []byte
	moved int
	errno syscall.Errno
}

func (t *transfer) call(trap, fd, flags uintptr) {
	rest := t.data[t.moved:]
	n, _, errno := unix.RawSyscall6(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(rest))), uintptr(len(rest)), flags, 0, 0)
	t.errno = errno
	if errno == 0 {
		t.moved += int(n)
	}
}

func (t *transfer) receive(fd uintptr) (done bool) {
	for t.errno = unix.EINTR; t.errno == unix.EINTR; {
		t.call(unix.SYS_RECVFROM, fd, 0)
	}
	return t.errno != unix.EAGAIN
}

func (t *transfer) send(fd uintptr) (done bool) {
	for t.errno = 0; t.moved < len(t.data) && (t.errno == 0 || t.errno == unix.EINTR); {
		t.call(unix.SYS_SENDTO, fd, unix.MSG_NOSIGNAL)
	}
	return t.errno != unix.EAGAIN
}

// end returns the outcome, given that of the wait for the socket.
func (t *transfer) end(name string, err error) (int, error) {
	if err == nil && t.errno != 0 {
		err = os.NewSyscallError(name, t.errno)
	}
	moved := t.moved
	*t = transfer{}
	return moved, err
}

func (d *direct) Read(p []byte) (int, error) {
	d.in.data = p
	n, err := d.in.end("recvfrom", d.raw.Read(d.receive))
	if n == 0 && err == nil && len(p) > 0 {
		err = io.EOF
	}
	return n, err
}

func (d *direct) Write(p []byte) (int, error) {
	d.out.data = p
	return d.out.end("sendto", d.raw.Write(d.send))
}
