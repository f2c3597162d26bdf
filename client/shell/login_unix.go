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

// A shell that gets no command kills its own group, and so whatever its profile has left running.
var waitingBootstrap = bootstrap(`builtin printf r >&41`, `builtin kill -9 0`)

// profileLimit is how long a shell that is no longer wanted has to finish its profile.
const profileLimit = time.Minute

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
	l.cmd = exec.Command(bashPath(), "-l", "-c", waitingBootstrap, "bash", init)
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

// begin hands the shell its command. After an error nothing was run, and the shell is dismissed.
func (l *login) begin(ctx context.Context, dir, script string) error {
	stopWaiting := context.AfterFunc(ctx, func() { _ = l.report.SetReadDeadline(time.Now()) })
	report := l.nextReport()
	if stopWaiting() && report == reportReady {
		defer context.AfterFunc(ctx, l.kill)()
		_, _ = l.command.WriteString(order(dir, script)) // the report tells of a dead shell
		report = l.nextReport()
	}
	if report != reportStarted {
		l.dismiss()
		return notBegun(ctx, report, dir)
	}
	closeAll(l.command, l.report)
	return nil
}

func (l *login) nextReport() byte {
	report := []byte{reportDied}
	_, _ = l.report.Read(report)
	return report[0]
}

// dismiss ends a shell that has not begun a command, but not in the middle of its profile: pyenv,
// for one, would leave a lock behind that stalls every later login for a minute.
func (l *login) dismiss() {
	closeAll(l.command, l.stdin, l.stdout, l.stderr)
	go func() {
		defer closeAll(l.report) // which it is still going to write to
		select {
		case <-l.exited:
		case <-time.After(profileLimit):
			l.kill()
		}
	}()
}

func (l *login) kill() { l.signal(unix.SIGKILL) }

func (l *login) signal(sig unix.Signal) {
	if l.running() {
		SignalSession(l.cmd.Process.Pid, sig)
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

func (l *login) endInput(midLine bool) {
	const ctrlD = "\x04"
	switch {
	case !l.onTerminal():
		_ = l.stdin.Close()
	case midLine:
		_, _ = l.stdin.WriteString(ctrlD + ctrlD) // the first only ends the line
	default:
		_, _ = l.stdin.WriteString(ctrlD)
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
