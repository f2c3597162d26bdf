//go:build unix

package shell

import (
	"errors"
	"os"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"cortex/lib/wire"
)

// openTerminal returns our side of a new terminal, and the command's.
func openTerminal(t wire.Terminal) (ours, theirs *os.File, err error) {
	blocking, theirs, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer closeAll(blocking)
	// Only a file that is non-blocking from the start honours deadlines.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, theirs, err
	}
	err = unix.SetNonblock(fd, true)
	ours = os.NewFile(uintptr(fd), "terminal")
	return ours, theirs, errors.Join(err, resize(ours, t))
}

func resize(terminal *os.File, t wire.Terminal) error {
	raw, err := terminal.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) {
		err = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: t.Rows, Col: t.Columns})
	})
	return errors.Join(closed, err)
}
