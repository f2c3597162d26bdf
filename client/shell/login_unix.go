//go:build unix

package shell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cortex/lib/wire"
)

// canWait says that a shell can be started ahead of its command.
const canWait = true

// firstFD starts the bootstrap's five descriptors.
const firstFD = 40

// A login is a login shell in a session of its own, good for one command.
type login struct {
	cmd                   *exec.Cmd
	command, report       *os.File
	stdin, stdout, stderr *os.File // on a terminal, stdout is stdin and there is no stderr
	exited                chan struct{}
}

func newLogin(init string, tied bool, terminal *wire.Terminal) (*login, error) {
	l := &login{exited: make(chan struct{})}
	l.cmd = exec.Command(bashPath(), "-l", "-c", bootstrap, "bash", init)
	l.cmd.Env = environment()
	l.cmd.SysProcAttr = newSession(tied)

	var theirs [5]*os.File
	var errs [5]error
	theirs[0], l.command, errs[0] = os.Pipe()
	l.report, theirs[1], errs[1] = os.Pipe()
	if terminal == nil {
		theirs[2], l.stdin, errs[2] = os.Pipe()
		l.stdout, theirs[3], errs[3] = os.Pipe()
		l.stderr, theirs[4], errs[4] = os.Pipe()
	} else {
		l.stdin, theirs[2], errs[2] = openTerminal(*terminal)
		l.stdout, theirs[3], theirs[4] = l.stdin, theirs[2], theirs[2]
		l.cmd.SysProcAttr.Setctty, l.cmd.SysProcAttr.Ctty = true, firstFD+2
		l.cmd.Env = append(l.cmd.Env, "TERM="+terminal.Term)
	}
	l.cmd.ExtraFiles = append(make([]*os.File, firstFD-3), theirs[:]...)
	err := errors.Join(errs[:]...)
	if err == nil {
		err = l.cmd.Start()
	}
	closeAll(theirs[0], theirs[2], theirs[3], theirs[4])
	if err != nil {
		closeAll(theirs[1], l.command, l.report, l.stdin, l.stdout, l.stderr)
		return nil, fmt.Errorf("%w: %w", ErrNoShell, err)
	}
	go func() {
		_ = l.cmd.Wait() // the status is in ProcessState
		// A daemon that the profile started may hold these pipes, so their end cannot be the sign.
		_, _ = theirs[1].Write([]byte{reportDied})
		closeAll(theirs[1], l.command)
		close(l.exited)
	}()
	return l, nil
}

func bashPath() string {
	const usual = "/bin/bash"
	if unix.Access(usual, unix.X_OK) == nil {
		return usual
	}
	return "bash" // NixOS and Guix have it only on PATH
}

// begin hands the shell its command. After an error nothing was run, and the shell is gone.
func (l *login) begin(ctx context.Context, dir, script string) error {
	stop := context.AfterFunc(ctx, l.kill)
	defer stop()
	_, _ = l.command.WriteString(order(dir, script)) // the report tells of a dead shell
	report := []byte{reportDied}
	_, _ = l.report.Read(report)
	closeAll(l.command, l.report)
	if report[0] == reportStarted {
		return nil
	}
	l.discard()
	return notBegun(ctx, report[0], dir)
}

// discard ends a shell that has not begun a command.
func (l *login) discard() {
	if l.running() {
		_ = unix.Kill(-l.cmd.Process.Pid, unix.SIGKILL) // the group will do, and costs no search
	}
	closeAll(l.command, l.report, l.stdin, l.stdout, l.stderr)
}

func (l *login) kill() { l.signal(unix.SIGKILL) }

func (l *login) signal(sig unix.Signal) {
	if l.running() {
		signalSession(l.cmd.Process.Pid, sig)
	}
}

// running is false once the shell's number may be another's.
func (l *login) running() bool {
	select {
	case <-l.exited:
		return false
	default:
		return true
	}
}

func (l *login) onTerminal() bool { return l.stdin == l.stdout }

func (l *login) control(event wire.Control) {
	if sig := unix.SignalNum("SIG" + event.Signal); sig != 0 {
		l.signal(sig)
	}
	if event.Resize != nil && l.onTerminal() {
		_ = resize(l.stdin, *event.Resize) // fails only once the terminal has closed
	}
}

func (l *login) endInput() {
	if l.onTerminal() {
		_, _ = l.stdin.WriteString("\x04") // Ctrl-D
	} else {
		_ = l.stdin.Close()
	}
}

// finish ends the waits on the pipes of a shell that has exited.
func (l *login) finish() {
	for _, f := range []*os.File{l.stdout, l.stderr} {
		_ = f.SetReadDeadline(time.Now())
	}
	if !l.onTerminal() {
		_ = l.stdin.Close()
	}
}

func (l *login) status() int {
	status := l.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
