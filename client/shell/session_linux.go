package shell

import (
	"os"
	"strconv"
	"syscall"
)

func allProcesses() (pids []int) {
	entries, _ := os.ReadDir("/proc") // without it, only the leader's group is reached
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// newSession is for a shell. A tied one dies with the thread that starts it, and Go ends no thread
// unless a goroutine is locked to it.
func newSession(tied bool) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setsid: true}
	if tied {
		attributes.Pdeathsig = syscall.SIGKILL
	}
	return attributes
}
