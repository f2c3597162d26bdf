//go:build unix

package job

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// outputFD is clear of the descriptors that package shell hands over, and of those that profiles use.
	outputFD = 77
	// maxPipe is the most that a pipe can hold.
	maxPipe = 1 << 20
)

// An output is one pipe for a job's stdout and stderr, which keeps them in order. It is the
// wrapper's own, and not the shell's, because it must be read to its very end: a child left in the
// background would die of writing to a closed pipe.
type output struct {
	log     io.Writer
	pipe    *os.File
	theirs  int
	stopped chan struct{}
}

func newOutput(log io.Writer) (*output, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = w.Close() }()
	o := &output{log: log, pipe: r, stopped: make(chan struct{})}
	// Unlike w, the copy is inherited.
	if o.theirs, err = unix.FcntlInt(w.Fd(), unix.F_DUPFD, outputFD); err != nil {
		return nil, err
	}
	go func() {
		defer close(o.stopped)
		_, _ = io.Copy(log, r) // until catchUp
	}()
	return o, nil
}

// redirect is what the command must start with. It adds no line, so errors count the command's own.
func (o *output) redirect() string { return fmt.Sprintf("exec >&%d 2>&1 %[1]d>&-; ", o.theirs) }

// catchUp returns when all that has been written so far is in the log.
func (o *output) catchUp() {
	_ = o.pipe.SetReadDeadline(time.Now())
	<-o.stopped
	if raw, err := o.pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			rest := make([]byte, maxPipe)
			n, _ := unix.Read(int(fd), rest) // does not block, so empty is an error
			_, _ = o.log.Write(rest[:max(n, 0)])
		})
	}
}

// drain follows catchUp, and logs on until the last process has let go of the pipe.
func (o *output) drain() {
	_ = unix.Close(o.theirs)
	_ = o.pipe.SetReadDeadline(time.Time{})
	_, _ = io.Copy(o.log, o.pipe)
}
