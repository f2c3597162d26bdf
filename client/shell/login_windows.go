package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/windows"

	"cortex/lib/wire"
)

// canWait is false: Windows passes a child only its three standard handles.
const canWait = false

// launcher moves those handles aside, so that the profile runs without them. The script comes in a
// file, as no quoting survives both Windows and MSYS.
const launcher = `exec 42<&0 43>&1 44>&2 </dev/null >/dev/null 2>&1; exec bash -l $CORTEX_SCRIPT_NAME`

// A login is Git Bash in a job object, good for one command.
type login struct {
	cmd                   *exec.Cmd
	init                  string
	stdin, stdout, stderr *os.File
	exited                chan struct{}

	mu  sync.Mutex
	job windows.Handle // 0 once the shell has exited
}

func newLogin(init string, _ bool, terminal *wire.Terminal) (*login, error) {
	if terminal != nil {
		return nil, errors.New("not run: a Windows device cannot give a command a terminal")
	}
	bash, err := gitBash()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoShell, err)
	}
	return &login{cmd: exec.Command(bash, "-c", launcher), init: init, exited: make(chan struct{})}, nil
}

func gitBash() (string, error) {
	if path := os.Getenv("CORTEX_GIT_BASH_PATH"); path != "" {
		return exec.LookPath(path)
	}
	for _, programs := range []string{"ProgramFiles", "ProgramFiles(x86)"} {
		if path, err := exec.LookPath(filepath.Join(os.Getenv(programs), "Git", "bin", "bash.exe")); err == nil {
			return path, nil
		}
	}
	return exec.LookPath("bash.exe")
}

// begin starts the shell with its command. After an error nothing was run.
func (l *login) begin(_ context.Context, dir, script string) error {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return badDir(dir)
	}
	file, err := os.CreateTemp("", "cortex-*.sh")
	if err != nil {
		return err
	}
	_, err = file.WriteString(`eval "$CORTEX_SCRIPT_INIT" || { echo "not run: the device's shellInit in machines.json failed" >&44; exit 255; }; ` +
		`builtin cd -- "$CORTEX_SCRIPT_DIR" || exit 255; exec 0<&42 1>&43 2>&44 42<&- 43>&- 44>&-; ` + script + "\n")
	if err = errors.Join(err, file.Close()); err == nil {
		// CHERE_INVOKING keeps the profile from leaving the folder that holds the script.
		l.cmd.Dir = filepath.Dir(file.Name())
		l.cmd.Env = append(environment(), "CHERE_INVOKING=1", "CORTEX_SCRIPT_NAME="+filepath.Base(file.Name()),
			"CORTEX_SCRIPT_INIT="+l.init, "CORTEX_SCRIPT_DIR="+dir)
		err = l.start()
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%w: %w", ErrNoShell, err), os.Remove(file.Name()))
	}
	go func() {
		_ = l.cmd.Wait() // the status is in ProcessState
		_ = os.Remove(file.Name())
		l.mu.Lock()
		_ = windows.CloseHandle(l.job)
		l.job = 0
		l.mu.Unlock()
		close(l.exited)
	}()
	return nil
}

func (l *login) start() error {
	var theirs [3]*os.File
	var errs [4]error
	theirs[0], l.stdin, errs[0] = os.Pipe()
	l.stdout, theirs[1], errs[1] = os.Pipe()
	l.stderr, theirs[2], errs[2] = os.Pipe()
	l.job, errs[3] = windows.CreateJobObject(nil, nil)
	l.cmd.Stdin, l.cmd.Stdout, l.cmd.Stderr = theirs[0], theirs[1], theirs[2]
	l.cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
	err := errors.Join(errs[:]...)
	if err == nil {
		err = l.cmd.Start()
	}
	for _, f := range theirs {
		_ = f.Close()
	}
	if err != nil {
		return errors.Join(err, l.stdin.Close(), l.stdout.Close(), l.stderr.Close(), windows.CloseHandle(l.job))
	}
	// Should this fail, kill still ends the shell itself.
	_ = l.cmd.Process.WithHandle(func(process uintptr) { _ = windows.AssignProcessToJobObject(l.job, windows.Handle(process)) })
	return nil
}

func (l *login) discard() {}

func (l *login) kill() {
	const asSIGKILL = 128 + 9
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.job != 0 {
		_ = windows.TerminateJobObject(l.job, asSIGKILL)
		_ = l.cmd.Process.Kill()
	}
}

// control takes every signal for a kill, which is all that Windows has for a process with no console.
func (l *login) control(event wire.Control) {
	if event.Signal != "" {
		l.kill()
	}
}

func (l *login) endInput()   { _ = l.stdin.Close() }
func (l *login) finish()     { go l.endInput() }
func (l *login) status() int { return l.cmd.ProcessState.ExitCode() }

// copyUntilExit copies a pipe until it ends. These pipes have no deadlines, so after the shell's
// exit it reads on for a moment, and then leaves the pipe to whichever child holds it.
func copyUntilExit(dst io.Writer, src *os.File, buffer []byte, exited <-chan struct{}) {
	const linger = 250 * time.Millisecond
	pieces, left := make(chan []byte), make(chan struct{})
	defer close(left)
	go func(size int) {
		defer close(pieces)
		for own := make([]byte, size); ; {
			n, err := src.Read(own)
			select {
			case pieces <- append([]byte(nil), own[:n]...):
			case <-left:
				return
			}
			if err != nil {
				return
			}
		}
	}(len(buffer))
	for late := (<-chan time.Time)(nil); ; {
		select {
		case piece, open := <-pieces:
			if _, err := dst.Write(piece); err != nil || !open {
				return
			}
		case <-exited:
			exited, late = nil, time.After(linger)
		case <-late:
			return
		}
	}
}
