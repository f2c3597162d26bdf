//go:build unix

package shell

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// maxPipe is the most that a pipe can hold. It bounds the last read against a child that keeps printing.
const maxPipe = 1 << 20

// copyWaiting copies what is in a pipe, and waits for no more.
func copyWaiting(dst io.Writer, src *os.File, buffer []byte) {
	raw, err := src.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		for left := maxPipe; left > 0; {
			n, _ := unix.Read(int(fd), buffer) // does not block, so empty is an error
			if n <= 0 {
				return
			}
			if _, err := dst.Write(buffer[:n]); err != nil {
				return
			}
			left -= n
		}
	})
}
