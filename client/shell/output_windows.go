package shell

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// outputPipe is os.Pipe with a reading end that honours deadlines, which only a named pipe can have.
func outputPipe() (ours, theirs *os.File, err error) {
	const size = 64 << 10
	name := `\\.\pipe\cortex-` + rand.Text()
	path := windows.StringToUTF16Ptr(name)
	r, err := windows.CreateNamedPipe(path, windows.PIPE_ACCESS_INBOUND|windows.FILE_FLAG_OVERLAPPED|windows.FILE_FLAG_FIRST_PIPE_INSTANCE,
		windows.PIPE_REJECT_REMOTE_CLIENTS, 1, size, size, 0, nil)
	if err != nil {
		return nil, nil, err
	}
	// The pipe has room for one writer, so this fails if another came first.
	w, err := windows.CreateFile(path, windows.GENERIC_WRITE|windows.FILE_READ_ATTRIBUTES, 0, nil, windows.OPEN_EXISTING, 0, 0)
	if err != nil {
		return nil, nil, errors.Join(err, windows.CloseHandle(r))
	}
	return os.NewFile(uintptr(r), name), os.NewFile(uintptr(w), name), nil
}

var peekNamedPipe = windows.NewLazySystemDLL("kernel32.dll").NewProc("PeekNamedPipe")

// waiting returns how many bytes are in a pipe.
func waiting(pipe *os.File) int64 {
	var size uint32 // stays 0 for a pipe that has ended
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(handle uintptr) {
			_, _, _ = peekNamedPipe.Call(handle, 0, 0, 0, uintptr(unsafe.Pointer(&size)), 0)
		})
	}
	return int64(size)
}

// copyWaiting copies what is in a pipe, and waits for no more.
func copyWaiting(dst io.Writer, src *os.File, buffer []byte) {
	_, _ = io.CopyBuffer(dst, io.LimitReader(src, waiting(src)), buffer)
}
