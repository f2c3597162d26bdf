// Package spool keeps a folder of signal files, on a device or on the hub.
//
// Another node may write there over NFS, which raises no event and caches attributes. So the folder
// is polled, and both it and its files are opened each time: an open asks the server, a stat may not.
package spool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"cortex/lib/home"
	"cortex/lib/wire"
)

// Suffix ends the name of a file that is ready to be read.
const Suffix = ".json"

// maxBatch bounds the files of one read.
const maxBatch = 100

// A Folder is the path of a tmp/signals.
type Folder string

// In returns the folder of a Cortex home.
func In(dir home.Dir) Folder { return Folder(dir.Path("tmp", "signals")) }

// OfUser returns a device's folder. It ignores CORTEX_HOME, which those who write there do not know.
func OfUser() (Folder, error) {
	user, err := os.UserHomeDir()
	if shell := os.Getenv("HOME"); filepath.IsAbs(shell) { // as Git Bash has it
		user, err = shell, nil
	}
	return In(home.Dir(filepath.Join(user, ".cortex"))), err
}

// Write makes a signal appear whole, as key and Suffix.
func (f Folder) Write(key string, signal wire.Signal) error {
	text, err := json.Marshal(signal)
	if err != nil {
		return err
	}
	return home.WriteFile(f.path(key+Suffix), text, 0o600)
}

func (f Folder) path(elem ...string) string { return filepath.Join(string(f), filepath.Join(elem...)) }

// HasFiles reports whether Read has anything to tell, be it an error.
func (f Folder) HasFiles() bool {
	files, err := f.list()
	return len(files) > 0 || err != nil
}

// list returns the files, oldest first.
func (f Folder) list() (files []fs.FileInfo, err error) {
	entries, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, os.MkdirAll(string(f), 0o700) // NFS would remember for a minute that it is missing
	}
	for _, entry := range entries {
		// A name that is not UTF-8 would come back from the hub as another.
		if !entry.Type().IsRegular() || !strings.HasSuffix(entry.Name(), Suffix) || !utf8.ValidString(entry.Name()) {
			continue
		}
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortStableFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	return files, err
}

// Read returns the oldest files, and leaves them there.
func (f Folder) Read() ([]wire.SignalFile, error) {
	listed, err := f.list()
	files := []wire.SignalFile{}
	for _, info := range listed[:min(len(listed), maxBatch)] {
		switch content, err := readStart(f.path(info.Name())); {
		case err == nil:
			files = append(files, wire.SignalFile{Name: info.Name(), Content: content})
		case !errors.Is(err, fs.ErrNotExist):
			files = append(files, wire.SignalFile{Name: info.Name(), Error: err.Error()})
		}
	}
	return files, err
}

func readStart(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, wire.MaxSignal+1))
}

// Clear deletes some files, and moves others to bad/.
func (f Folder) Clear(p wire.SignalClearParams) (result wire.SignalClearResult, err error) {
	for _, name := range slices.Concat(p.Delete, p.SetAside) {
		if name != filepath.Base(name) || !strings.HasSuffix(name, Suffix) {
			return result, fmt.Errorf("%.100q is not the name of a signal file", name)
		}
	}
	for _, name := range p.Delete {
		if err := os.Remove(f.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return result, err
		}
	}
	for _, name := range p.SetAside {
		if err := os.MkdirAll(f.path("bad"), 0o700); err != nil {
			return result, err
		}
		if err := os.Rename(f.path(name), f.path("bad", name)); err == nil {
			result.SetAside = append(result.SetAside, name)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return result, err
		}
	}
	return result, nil
}
