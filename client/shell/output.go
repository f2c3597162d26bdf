package shell

import (
	"errors"
	"io"
	"os"
	"time"
)

// copyUntilExit copies a pipe until it ends, or until login.finish, and then takes what is already in it.
func copyUntilExit(dst io.Writer, src *os.File, buffer []byte) {
	for widened := false; ; {
		n, err := src.Read(buffer)
		if n == len(buffer) && !widened {
			widen(src)
			widened = true
		}
		if _, failed := dst.Write(buffer[:n]); failed != nil {
			return
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			_ = src.SetReadDeadline(time.Time{})
			copyWaiting(dst, src, buffer)
		}
		if err != nil {
			return
		}
	}
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // fine on nil, and twice
	}
}
