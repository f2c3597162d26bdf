package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"cortex/lib/wire"
)

// MaxChangeSize bounds the content of a write, and a file before and after an edit.
const MaxChangeSize = 32 << 20

// styleSample is how much of a file's start decides the encoding and line ends of what replaces it.
const styleSample = 1 << 20

// Write creates a file and its folders, or replaces a file's content in that file's encoding and line ends.
func (a Actions) Write(ctx context.Context, p wire.WriteParams) (wire.ChangeResult, error) {
	if p.Content == nil {
		return wire.ChangeResult{}, errors.New("content is required")
	}
	if len(*p.Content) > MaxChangeSize {
		return wire.ChangeResult{}, fmt.Errorf("content is too large (%d bytes, max %dMB)", len(*p.Content), MaxChangeSize>>20)
	}
	path := Native(p.Path)
	if err := write(ctx, path, *p.Content); err != nil {
		return wire.ChangeResult{}, err
	}
	return wire.ChangeResult{Success: true, Instructions: a.instructions(path)}, nil
}

func write(ctx context.Context, path, content string) error {
	t, err := openTarget(ctx, path)
	created := errors.Is(err, fs.ErrNotExist)
	if created {
		if err := createEmpty(path); err != nil {
			return err
		}
		t, err = openTarget(context.WithoutCancel(ctx), path) // to fill the new file, or remove it
	}
	if err != nil {
		return err
	}
	defer t.close()

	start, err := t.start(styleSample)
	if err != nil {
		return err
	}
	err = t.store(ctx, restyle(content, start))
	if err != nil && created && t.info.Size() == 0 && t.unchanged() == nil {
		t.close() // Windows removes no open file
		return errors.Join(err, os.Remove(t.path))
	}
	return err
}

// createEmpty lets the system choose a new file's mode, group and ACL, and follow a dangling link.
// The content then goes the way of any other, so that two writers never mix theirs.
func createEmpty(path string) error {
	dir, name := filepath.Split(path)
	if name == "" {
		return fmt.Errorf("%s: %s", notAFile, path)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	return f.Close()
}

// restyle encodes content like the file that begins with start.
func restyle(content string, start []byte) []byte {
	enc := detectEncoding(start)
	if isBinary(enc, start) {
		return []byte(content)
	}
	text := enc.toUTF8(start)
	if 2*bytes.Count(text, []byte("\r\n")) > bytes.Count(text, []byte("\n")) {
		content = strings.ReplaceAll(unixLines(content), "\n", "\r\n")
	}
	if enc.bom != "" {
		content = strings.TrimPrefix(content, "\ufeff")
	}
	data, err := enc.appendText([]byte(enc.bom), content)
	if err != nil {
		return []byte(content) // beyond Latin-1; no old byte stays, so UTF-8 mixes with nothing
	}
	return data
}

func unixLines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }
