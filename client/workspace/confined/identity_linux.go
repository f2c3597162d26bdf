package confined

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// identify prefers the time of birth to the device: a new folder often gets the number of one just removed,
// and a device's number can change at a boot.
func identify(dir *os.File) (string, error) {
	var x unix.Statx_t
	err := unix.Statx(int(dir.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &x)
	if x.Mask&unix.STATX_BTIME == 0 {
		return fmt.Sprintf("inode %d on %d:%d", x.Ino, x.Dev_major, x.Dev_minor), err
	}
	return fmt.Sprintf("inode %d born %d.%09d", x.Ino, x.Btime.Sec, x.Btime.Nsec), err
}
