package confined

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

func identify(dir *os.File) (string, error) {
	var s unix.Stat_t
	err := unix.Fstat(int(dir.Fd()), &s)
	return fmt.Sprintf("inode %d born %d.%09d", s.Ino, s.Btim.Sec, s.Btim.Nsec), err
}
