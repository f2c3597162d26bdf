package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"cortex/lib/home"
)

// errNoTwin means that no new file can stand in for the old one.
var errNoTwin = errors.New("the file cannot be replaced by its like")

// store makes data the file's content, or fails and leaves the old content.
// A rename is preferred, because readers and crashes never see half of one.
func (t *target) store(ctx context.Context, data []byte) error {
	err := t.swap(ctx, data)
	if errors.Is(err, errNoTwin) {
		err = t.overwrite(ctx, data)
	}
	if err != nil {
		return fmt.Errorf("change %s: %w", t.file.Name(), err)
	}
	return nil
}

// swap renames a twin over the file: one with the same owner, mode and attributes.
func (t *target) swap(ctx context.Context, data []byte) error {
	if !canHaveTwin(t.info) {
		return errNoTwin
	}
	dir := filepath.Dir(t.path)
	twin, err := os.CreateTemp(dir, ".cortex-*")
	if err != nil {
		return errNoTwin // such as in a read-only folder
	}
	defer func() {
		_ = twin.Close()
		_ = os.Remove(twin.Name())
	}()
	if _, err := twin.Write(data); err != nil {
		return errors.Unwrap(err) // without the twin's name
	}
	if copyMetadata(twin, t.file, t.info) != nil {
		return errNoTwin // such as for another user's file
	}
	if err := errors.Join(twin.Sync(), context.Cause(ctx), t.unchanged()); err != nil {
		return err
	}
	if os.Rename(twin.Name(), t.path) != nil {
		return errNoTwin // such as for a file that is a mount point
	}
	home.SyncDir(dir)
	return nil
}

// overwrite changes the file where it lies, and puts the old bytes back if that fails.
func (t *target) overwrite(ctx context.Context, data []byte) error {
	old, err := t.start(int64(len(data)))
	if err := errors.Join(err, context.Cause(ctx), t.unchanged()); err != nil {
		return err
	}
	defer t.restoreSetID()

	// Growth goes first: a full disk then refuses before any old byte is touched.
	if _, err := t.put(data[len(old):], len(old)); err != nil {
		return t.undo(err, nil)
	}
	if n, err := t.put(data[:len(old)], 0); err != nil {
		return t.undo(err, old[:n])
	}
	if err := t.file.Truncate(int64(len(data))); err != nil {
		return t.undo(err, old)
	}
	return t.file.Sync()
}

// put writes data durably, and returns how much of it may have reached the file.
func (t *target) put(data []byte, offset int) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	// WriteAt would not count a partial write that ends in an error.
	if _, err := t.file.Seek(int64(offset), io.SeekStart); err != nil {
		return 0, err
	}
	n, err := t.file.Write(data)
	if err != nil {
		return n, err
	}
	return n, t.file.Sync()
}

func (t *target) undo(cause error, oldStart []byte) error {
	shrinkErr := t.file.Truncate(t.info.Size())
	_, putErr := t.put(oldStart, 0)
	if err := errors.Join(shrinkErr, putErr); err != nil {
		return fmt.Errorf("%w; the file may be damaged, as restoring it failed too: %w", cause, err)
	}
	return cause
}

// restoreSetID puts back the bits that the kernel clears on a write. Only the file's owner can.
func (t *target) restoreSetID() {
	if t.info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
		_ = t.file.Chmod(t.info.Mode())
	}
}
