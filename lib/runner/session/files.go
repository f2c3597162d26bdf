package session

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"cortex/lib/api"
	"cortex/lib/home"
)

// keepFiles copies a prompt's files into a new folder of the session, so that they are what they were
// when it runs. discard removes them again.
func (st *Store) keepFiles(id string, paths []string) (copies []string, discard func(), err error) {
	if len(paths) == 0 {
		return nil, func() {}, nil
	}
	parent := filepath.Join(st.dir, id, "files")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, nil, err
	}
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, nil, err
	}
	discard = func() { _ = os.RemoveAll(dir) }
	for i, path := range paths {
		target := filepath.Join(dir, filepath.Base(path))
		if slices.Contains(copies, target) {
			target = filepath.Join(dir, fmt.Sprintf("%d-%s", i+1, filepath.Base(path)))
		}
		if err := copyFile(path, target); err != nil {
			discard()
			return nil, nil, err
		}
		copies = append(copies, target)
	}
	home.SyncDir(dir)
	home.SyncDir(parent)
	return copies, discard, nil
}

func checkFiles(paths []string) error {
	if len(paths) > api.MaxFiles {
		return badPrompt("a prompt takes at most %d files", api.MaxFiles)
	}
	for _, path := range paths {
		switch info, err := os.Stat(path); {
		case !filepath.IsAbs(path):
			return badPrompt("the file %.200q is not an absolute path", path)
		case err != nil:
			return badPrompt("cannot attach %.200q: %v", path, errors.Unwrap(err))
		case !info.Mode().IsRegular():
			return badPrompt("cannot attach %.200q: it is no plain file", path)
		case info.Size() > api.MaxFileSize:
			return badPrompt("cannot attach %.200q: it is larger than %d MiB; give the agent its path instead", path, api.MaxFileSize>>20)
		}
	}
	return nil
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return badPrompt("cannot attach %.200q: %v", from, errors.Unwrap(err))
	}
	defer func() { _ = source.Close() }()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	size, err := io.Copy(target, io.LimitReader(source, api.MaxFileSize+1))
	if size > api.MaxFileSize {
		err = badPrompt("cannot attach %.200q: it has grown past %d MiB", from, api.MaxFileSize>>20)
	}
	return errors.Join(err, target.Sync(), target.Close())
}
