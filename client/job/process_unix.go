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

// terminate ends a job's session, which may outlast its shell. The session's number cannot be
// reused while it has a member, and is not signalled again once it has been seen empty.
func terminate(p *shell.Process) {
	signal := func(sig syscall.Signal) bool { return shell.SignalSession(p.PID(), sig) }
	if !signal(syscall.SIGTERM) || !signal(syscall.SIGCONT) { // a stopped process could not clean up
		return
	}
	for giveUp := time.Now().Add(killGrace); signal(0); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(giveUp) {
			signal(syscall.SIGKILL)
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
