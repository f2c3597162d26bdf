package transfer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Send writes the stream for the file at path, or for the folder if recursive is set. Links inside a
// folder stay links. Sockets, pipes and devices there are left out, each with a line to warnings.
func Send(ctx context.Context, w, warnings io.Writer, path string, recursive bool) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case info.IsDir() && !recursive:
		return fmt.Errorf("%s is a folder; pass -r to copy it", path)
	case !info.IsDir() && !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", path)
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	// Listing first gives the total, and lets a folder be copied into itself.
	entries, total, err := list(ctx, warnings, path)
	if err != nil {
		return err
	}
	return writeStream(w, total, func(s sender) error {
		for _, e := range entries {
			if e.Kind == kindFile {
				err = s.open(ctx, filepath.Join(path, filepath.FromSlash(string(e.Name))), e.Name)
			} else {
				err = e.writeTo(s.w)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// SendContent writes the stream for one file that is not on this machine's disk.
func SendContent(ctx context.Context, w io.Writer, content io.Reader, size int64, mtime time.Time) error {
	return writeStream(w, size, func(s sender) error {
		return s.file(ctx, entry{Kind: kindFile, Name: []byte(top), Mode: 0o644, MtimeNs: mtime.UnixNano(), Size: size}, content)
	})
}

func describe(kind string, name []byte, info fs.FileInfo) entry {
	return entry{Kind: kind, Name: name, Mode: uint32(info.Mode().Perm()), MtimeNs: info.ModTime().UnixNano()}
}

func list(ctx context.Context, warnings io.Writer, root string) (entries []entry, total int64, err error) {
	err = filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		relative, _ := filepath.Rel(root, path) // Walk stays below root
		e := describe(kindFile, []byte(filepath.ToSlash(relative)), info)
		switch {
		case info.Mode().IsRegular():
			total += info.Size()
		case info.IsDir():
			e.Kind = kindFolder
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := os.Readlink(path)
			if err != nil {
				return err
			}
			e.Kind, e.Target = kindLink, []byte(filepath.ToSlash(target))
		default:
			_, err := fmt.Fprintf(warnings, "left out %q, which is not a file, a folder or a link\n", path)
			return err
		}
		entries = append(entries, e)
		return ctx.Err()
	})
	return entries, total, err
}

type sender struct {
	w      *bufio.Writer
	buffer []byte
}

func writeStream(w io.Writer, total int64, entries func(sender) error) error {
	if err := (entry{Kind: kindTotal, Size: total}).writeTo(w); err != nil {
		return err
	}
	s := sender{bufio.NewWriterSize(w, 32<<10), make([]byte, bufferSize)}
	if err := entries(s); err != nil {
		return err
	}
	_ = entry{Kind: kindEnd}.writeTo(s.w) // Flush has any error
	return s.w.Flush()
}

// open sends a file as it is now. One that grows meanwhile, such as a log, is sent up to this size.
func (s sender) open(ctx context.Context, path string, name []byte) error {
	// Without O_NONBLOCK, a pipe that has taken the file's place would hang us.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	e := describe(kindFile, name, info)
	if e.Size = info.Size(); e.Size == 0 && !isEmpty(file) {
		return fmt.Errorf("%s has no fixed size, like the files in /proc; read it with cat", path)
	}
	if err := s.file(ctx, e, file); err != nil {
		return fmt.Errorf("copy %s: %w", path, err)
	}
	return nil
}

// isEmpty checks a file whose size was 0. One that has since grown was empty all the same.
func isEmpty(file *os.File) bool {
	n, _ := file.Read(make([]byte, 1))
	info, err := file.Stat()
	return n == 0 || err == nil && info.Size() > 0
}

func (s sender) file(ctx context.Context, e entry, content io.Reader) error {
	if err := e.writeTo(s.w); err != nil {
		return err
	}
	sum, err := copyChecked(ctx, s.w, content, e.Size, s.buffer)
	if err == nil {
		_, err = s.w.Write(sum)
	}
	return err
}

// copyChecked copies exactly size bytes, and returns their checksum.
func copyChecked(ctx context.Context, dst io.Writer, src io.Reader, size int64, buffer []byte) ([]byte, error) {
	sum := newChecksum()
	for left := size; left > 0; {
		n, err := src.Read(buffer[:min(left, int64(len(buffer)))])
		if left -= int64(n); errors.Is(err, io.EOF) && left > 0 {
			return nil, fmt.Errorf("it ended after %d of its %d bytes", size-left, size)
		} else if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		_, _ = sum.Write(buffer[:n]) // never fails
		if _, err := dst.Write(buffer[:n]); err != nil {
			return nil, err
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return sum.Sum(nil), nil
}
