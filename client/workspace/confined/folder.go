// Package confined reads and changes the files below one folder, and no others. Its errors name paths only
// as its caller gave them, since they go to a hub that must not learn where the folder is.
package confined

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A Folder is one that its owner approved: that very folder, and not whatever has its path later.
type Folder struct {
	Path     string `json:"path"` // absolute, and without links
	Identity string `json:"identity"`
}

// ErrReplaced is the answer to all that is asked of a Folder which is no longer at its path.
var ErrReplaced = errors.New("the folder was moved, removed or replaced since it was approved; pair again")

// Pin approves the folder that is at path now.
func Pin(path string) (f Folder, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return f, err
	}
	if f.Path, err = filepath.EvalSymlinks(path); err != nil {
		return f, err
	}
	if info, err := os.Stat(f.Path); err == nil && !info.IsDir() {
		return f, fmt.Errorf("%s is not a folder", path)
	}
	root, identity, err := openFolder(f.Path)
	if err != nil {
		return f, err
	}
	f.Identity = identity
	return f, root.Close()
}

func openFolder(path string) (_ *os.Root, identity string, err error) {
	root, err := os.OpenRoot(path + asFolder)
	if err != nil {
		return nil, "", err
	}
	dir, err := root.Open(".")
	if err == nil {
		identity, err = identify(dir)
		_ = dir.Close()
	}
	if err != nil {
		_ = root.Close()
		return nil, "", err
	}
	return root, identity, nil
}

// asFolder after a name makes the system refuse a FIFO, where it would wait for a writer.
const asFolder = string(filepath.Separator) + "."

// open checks the folder's identity on the handle that it returns, so nothing can slip in between.
func (f Folder) open() (*os.Root, error) {
	root, identity, err := openFolder(f.Path)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fs.ErrPermission
	} else if err != nil {
		return nil, ErrReplaced
	}
	if resolved, _ := filepath.EvalSymlinks(f.Path); identity != f.Identity || resolved != f.Path {
		_ = root.Close()
		return nil, ErrReplaced
	}
	return root, nil
}

// Holds reports whether path is the folder or lies below it, by whatever name the folder is reached.
// Links in path must have been resolved.
func (f Folder) Holds(path string) bool {
	own, err := os.Stat(f.Path)
	for ; err == nil; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(own, info) {
			return true
		}
		if path == filepath.Dir(path) {
			break
		}
	}
	return false
}

// Overlaps reports whether either folder holds the other.
func (f Folder) Overlaps(other Folder) bool { return f.Holds(other.Path) || other.Holds(f.Path) }
