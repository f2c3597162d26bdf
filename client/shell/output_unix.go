//go:build unix

package shell

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// maxPipe is the most that a pipe can hold. It bounds the last read against a child that keeps printing.
const maxPipe = 1 << 20

// copyUntilExit copies a pipe until it ends, or until login.finish, and then takes what is already in it.
func copyUntilExit(dst io.Writer, src *os.File, buffer []byte, _ <-chan struct{}) {
	for {
		n, err := src.Read(buffer)
		if _, failed := dst.Write(buffer[:n]); failed != nil {
			return
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if err != nil {
			return
		}
	}
	_ = src.SetReadDeadline(time.Time{})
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
