//go:build unix

package job

import (
	"syscall"
	"time"

	"cortex/client/shell"
)

// killGrace is how long a job has between SIGTERM and SIGKILL.
const killGrace = 5 * time.Second

func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// terminate ends a job's process group, which may outlast its shell. The group's number cannot be
// reused while it has a member, and is not signalled again once it has been seen empty.
func terminate(p *shell.Process) {
	group := -p.PID()
	if syscall.Kill(group, syscall.SIGTERM) != nil {
		return
	}
	_ = syscall.Kill(group, syscall.SIGCONT) // a stopped process could not clean up
	for giveUp := time.Now().Add(killGrace); syscall.Kill(group, 0) == nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(giveUp) {
			_ = syscall.Kill(group, syscall.SIGKILL)
			return
		}
	}
}

// wasKilled reports whether a shell's status tells of a signal that people send to end a program.
func wasKilled(status int) bool {
	switch syscall.Signal(status - 128) {
	case syscall.SIGHUP, syscall.SIGINT, syscall.SIGKILL, syscall.SIGTERM:
		return true
	default:
		return false
	}
}
