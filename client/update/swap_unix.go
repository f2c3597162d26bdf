//go:build unix

package update

import (
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/shirou/gopsutil/v4/process"

	"cortex/lib/home"
)

const binaryName = "cortex-client"

// rotate leaves no moment without a current binary, so the power may fail at any.
func (in *Installation) rotate() error {
	// NFS keeps a stand-in for a binary that a job's wrapper still runs, and so keeps the folder.
	_ = os.RemoveAll(in.path(previous))
	if err := os.MkdirAll(in.path(previous), 0o700); err != nil {
		return err
	}
	if err := duplicate(in.binary(current), in.binary(previous)); err != nil {
		return err
	}
	home.SyncDir(in.path(previous))
	return os.Rename(in.binary(next), in.binary(current))
}

// duplicate needs no room, except on a file system that has no hard links.
func duplicate(from, to string) error {
	if err := os.Link(from, to); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if _, err = writeBinary(to, file); err != nil {
		_ = os.Remove(to) // half a binary must not be rolled back to
	}
	return err
}

func (in *Installation) restore() error {
	defer home.SyncDir(in.path(current))
	return os.Rename(in.binary(previous), in.binary(current))
}

// underNohup is read before the client catches the signal, which hides that.
var underNohup = signal.Ignored(syscall.SIGHUP)

func startSuccessor(path string, env []string) error {
	if underNohup {
		// An exec keeps a signal ignored, but not caught.
		signal.Ignore(syscall.SIGHUP)
		defer signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	defer keepParentDeathSignal()()
	return &fs.PathError{Op: "exec", Path: path, Err: syscall.Exec(path, os.Args, env)}
}

// adoptChildren waits for those from before the exec, such as jobs' wrappers, so that none stays a zombie.
func adoptChildren() {
	children, _ := (&process.Process{Pid: int32(os.Getpid())}).Children() // a zombie is the worst that can come of it
	for _, child := range children {
		if p, err := os.FindProcess(int(child.Pid)); err == nil {
			go func() { _, _ = p.Wait() }()
		}
	}
}
