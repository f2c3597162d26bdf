package update

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/windows"
)

const binaryName = "cortex-client.exe"

// retired holds old binaries for as long as jobs' wrappers run them.
const retired = "retired"

// rotate only renames files: Windows lets a running program be renamed, but not replaced or
// deleted, nor its folder be moved.
func (in *Installation) rotate() error {
	if err := in.retire(in.binary(previous)); err != nil {
		return err
	}
	_ = os.RemoveAll(in.path(previous)) // what stays is in nobody's way
	if err := os.MkdirAll(in.path(previous), 0o700); err != nil {
		return err
	}
	if err := os.Rename(in.binary(current), in.binary(previous)); err != nil {
		return err
	}
	if err := os.Rename(in.binary(next), in.binary(current)); err != nil {
		return errors.Join(err, in.restore())
	}
	return nil
}

func (in *Installation) restore() error {
	if err := in.retire(in.binary(current)); err != nil {
		return err
	}
	return os.Rename(in.binary(previous), in.binary(current))
}

// retire frees a binary's name, and deletes each retired one that no longer runs.
func (in *Installation) retire(path string) error {
	if err := os.MkdirAll(in.path(retired), 0o700); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(in.path(retired)) }()
	if err := os.Rename(path, filepath.Join(in.path(retired), rand.Text()+".exe")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func startSuccessor(path string, env []string) error {
	cmd := exec.Command(path, os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, os.Stdout, os.Stderr
	// With a hidden console of its own it outlives ours, and its children open no windows.
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}
	return cmd.Start()
}

// adoptChildren has nothing to do, as a successor here is a new process.
func adoptChildren() {}
