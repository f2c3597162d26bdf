//go:build unix

package confined

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"cortex/lib/wire"
)

func TestLinksAndFIFOsAreRefused(t *testing.T) {
	r := newRig(t)
	for name, target := range map[string]string{
		"out": "../outside", "absolute": r.outside + "/secret", "dangling": "../outside/new", "inside": "a.txt", "self": ".", ".ignore": "absolute",
	} {
		r.must(os.Symlink(target, r.at(name)))
		r.refused(name)
		r.refused(name + "/secret")
		r.refused(name + "/new/a.txt")
	}
	r.must(syscall.Mkfifo(r.at("fifo"), 0o600))
	r.refused("fifo")
	r.refused("fifo/x")
	r.hidden()

	// As if one took a folder's place after it was looked at.
	root, err := r.open()
	r.must(err)
	defer func() { _ = root.Close() }()
	if _, err := root.OpenRoot("fifo" + asFolder); !errors.Is(err, syscall.ENOTDIR) {
		t.Errorf("a FIFO as a folder: %v", err)
	}
}

func TestALinkInTheRootsPlaceIsRefused(t *testing.T) {
	r := newRig(t)
	r.must(errors.Join(os.Rename(r.Path, r.Path+".old"), os.Symlink("root.old", r.Path)))
	r.refused("a.txt")
	r.must(errors.Join(os.Remove(r.Path), syscall.Mkfifo(r.Path, 0o600)))
	r.refused("a.txt")
}

func TestAFolderSwappedForALinkLeaksNothing(t *testing.T) {
	r := newRig(t)
	r.put("real/secret", "harmless")
	r.must(os.Symlink("../outside", r.at("link")))
	var done atomic.Bool
	var swapper sync.WaitGroup
	defer swapper.Wait()
	defer done.Store(true)
	swapper.Go(func() {
		for !done.Load() {
			for _, name := range []string{"real", "link"} {
				_, _ = os.Rename(r.at(name), r.at("dir")), os.Rename(r.at("dir"), r.at(name))
			}
		}
	})
	for range 3000 {
		if got, _ := r.Read(t.Context(), wire.ReadFileParams{Path: "dir/secret"}); got.Content == secret {
			t.Fatal("read through the link")
		}
	}
}

func TestAWriteKeepsTheMode(t *testing.T) {
	r := newRig(t)
	for mode, allowed := range map[fs.FileMode]bool{0o750: true, 0o444: false, 0o755 | fs.ModeSetuid: false} {
		r.must(os.Chmod(r.at("a.txt"), mode))
		err := r.write("a.txt", "one\n", hashOf([]byte("one\n")), atOnce)
		if info, _ := os.Stat(r.at("a.txt")); (err == nil) != allowed || info.Mode() != mode {
			t.Errorf("%v became %v: %v", mode, info.Mode(), err)
		}
	}
}
