package transfer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cortex/lib/wire"
)

// Receive stores a stream at path or, if that is a folder, under name inside it. Nothing in the
// stream can lead elsewhere. Each file, and a folder that is new, gets its name only once it is whole.
func Receive(ctx context.Context, stream io.Reader, path, name string) (wire.CopyResult, error) {
	r := &receiver{stream: bufio.NewReaderSize(stream, 32<<10), buffer: make([]byte, bufferSize)}
	first, err := r.next()
	if err == nil && first.Kind == kindTotal {
		first, err = r.next()
	}
	if err != nil {
		return r.stored, err
	}
	target, existing, err := resolve(path, name, first.Kind == kindFolder)
	switch {
	case err != nil:
	case first.Kind == kindFile && (existing == nil || existing.Mode().IsRegular()):
		err = r.onlyFile(ctx, target, first)
	case first.Kind == kindFolder && existing == nil:
		err = r.newFolder(ctx, target, first)
	case first.Kind == kindFolder && existing.IsDir():
		err = r.fill(ctx, target)
	default:
		err = fmt.Errorf("cannot put a %s in the place of %s", wire.Shorten(first.Kind, 20), target)
	}
	return r.stored, err
}

// resolve returns where the copy goes, and what is there now. These names are the user's own, so
// links among them are followed.
func resolve(path, name string, isFolder bool) (target string, existing fs.FileInfo, err error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		if !filepath.IsLocal(name) {
			return "", nil, fmt.Errorf("%q is no name for a copy inside %s", name, path)
		}
		path = filepath.Join(path, name)
	} else if strings.HasSuffix(filepath.ToSlash(path), "/") && !isFolder {
		return "", nil, fmt.Errorf("there is no folder %s", path)
	}
	target, err = filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		target = filepath.Clean(path)
		_, err = os.Stat(filepath.Dir(target))
		return target, nil, err
	}
	if err == nil {
		existing, err = os.Stat(target)
	}
	return target, existing, err
}

type receiver struct {
	stream  *bufio.Reader
	buffer  []byte
	stored  wire.CopyResult
	folders []entry // that were made, and get their mode and time last
}

func (r *receiver) next() (e entry, err error) {
	line, err := r.stream.ReadSlice('\n')
	if errors.Is(err, io.EOF) {
		return e, errors.New("the copy was cut short")
	}
	if errors.Is(err, bufio.ErrBufferFull) || err == nil && (json.Unmarshal(line, &e) != nil || e.Size < 0) {
		return e, errors.New("the copy's stream is malformed")
	}
	return e, err
}

func temporaryName() string { return ".cortex-partial-" + rand.Text()[:10] }

// inRoot runs use with access to dir and nothing outside it.
func inRoot(dir string, use func(*os.Root) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	return errors.Join(use(root), root.Close())
}

func (r *receiver) onlyFile(ctx context.Context, target string, e entry) error {
	return inRoot(filepath.Dir(target), func(root *os.Root) error {
		return replace(root, filepath.Base(target), func(temporary string) error {
			if err := r.file(ctx, root, temporary, e); err != nil {
				return err
			}
			if last, err := r.next(); err != nil || last.Kind != kindEnd {
				return cmp.Or(err, errors.New("one file was expected, but more came"))
			}
			return nil
		})
	})
}

func (r *receiver) newFolder(ctx context.Context, target string, e entry) error {
	dir := filepath.Dir(target)
	return inRoot(dir, func(root *os.Root) error {
		return replace(root, filepath.Base(target), func(temporary string) error {
			if err := root.Mkdir(temporary, 0o700); err != nil {
				return err
			}
			if err := r.fill(ctx, filepath.Join(dir, temporary)); err != nil {
				return err
			}
			return finish(root, temporary, e)
		})
	})
}

// replace has create make something under a temporary name, which then takes the place of name.
func replace(root *os.Root, name string, create func(temporary string) error) error {
	temporary := filepath.Join(filepath.Dir(name), temporaryName())
	err := create(temporary)
	if err == nil {
		err = root.Rename(temporary, name)
	}
	if err != nil {
		_ = root.RemoveAll(temporary) // the first error is the one to tell
		return fmt.Errorf("%s: %w", filepath.Join(root.Name(), name), withoutTemporaryName(err))
	}
	return nil
}

func withoutTemporaryName(err error) error {
	if direct, ok := errors.AsType[*fs.PathError](err); ok && direct.Error() == err.Error() {
		return direct.Err
	}
	return err
}

// fill stores the rest of the stream below dir.
func (r *receiver) fill(ctx context.Context, dir string) error {
	return inRoot(dir, func(root *os.Root) error {
		for {
			e, err := r.next()
			if err != nil {
				return err
			}
			if e.Kind == kindEnd {
				break
			}
			if err := r.store(ctx, root, e); err != nil {
				return err
			}
		}
		for _, e := range slices.Backward(r.folders) {
			if err := finish(root, string(e.Name), e); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *receiver) store(ctx context.Context, root *os.Root, e entry) error {
	name := filepath.FromSlash(string(e.Name))
	if !filepath.IsLocal(name) || filepath.Clean(name) == top {
		return fmt.Errorf("refused the name %q, which is not inside the destination", wire.Shorten(name, 200))
	}
	switch e.Kind {
	case kindFile:
		return replace(root, name, func(temporary string) error { return r.file(ctx, root, temporary, e) })
	case kindLink:
		return replace(root, name, func(temporary string) error { return root.Symlink(filepath.FromSlash(string(e.Target)), temporary) })
	case kindFolder:
		if info, err := root.Stat(name); err == nil && info.IsDir() {
			return nil
		}
		r.folders = append(r.folders, e)
		return root.Mkdir(name, 0o700)
	}
	return fmt.Errorf("the copy has an entry of the unknown kind %q", wire.Shorten(e.Kind, 20))
}

func (r *receiver) file(ctx context.Context, root *os.Root, name string, e entry) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	sum, err := copyChecked(ctx, file, r.stream, e.Size, r.buffer)
	if err = cmp.Or(err, file.Close()); err != nil {
		return err
	}
	stated := make([]byte, len(sum))
	if _, err := io.ReadFull(r.stream, stated); err != nil {
		return fmt.Errorf("the copy was cut short: %w", err)
	}
	if !bytes.Equal(stated, sum) {
		return errors.New("the checksum does not match")
	}
	r.stored.Files++
	r.stored.Bytes += e.Size
	return finish(root, name, e)
}

func finish(root *os.Root, name string, e entry) error {
	return cmp.Or(root.Chtimes(name, time.Time{}, e.mtime()), root.Chmod(name, e.perm()))
}
