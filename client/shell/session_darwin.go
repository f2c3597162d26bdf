package shell

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func allProcesses() (pids []int) {
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // without it, only the leader's group is reached
	for _, p := range processes {
		pids = append(pids, int(p.Proc.P_pid))
	}
	return pids
}

// newSession cannot tie a shell to this process, as macOS has no parent-death signal.
func newSession(bool) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
