package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"cortex/lib/wire"
)

const (
	sniffSize  = 8 << 10 // how much of a file's start decides its kind
	bufferSize = 128 << 10
)

// Read returns a range of the lines of a text file of any size, or a whole image or PDF.
func (a Actions) Read(ctx context.Context, p wire.ReadParams) (wire.ReadResult, error) {
	if p.Offset < 0 || p.Limit < 0 {
		return wire.ReadResult{}, errors.New("offset and limit must not be negative")
	}
	f, info, err := OpenRegular(p.Path)
	if err != nil {
		return wire.ReadResult{}, err
	}
	defer func() { _ = f.Close() }()
	// Closing ends a long scan, and also the wait on a kernel file that has nothing to say yet.
	defer context.AfterFunc(ctx, func() { _ = f.Close() })()

	result, err := read(f, info, p)
	if ctx.Err() != nil {
		return wire.ReadResult{}, fmt.Errorf("read %s: %w", f.Name(), context.Cause(ctx))
	}
	if err != nil {
		return wire.ReadResult{}, err
	}
	result.Instructions = a.instructions(f.Name())
	return result, nil
}

func read(f *os.File, info fs.FileInfo, p wire.ReadParams) (wire.ReadResult, error) {
	r := bufio.NewReaderSize(f, bufferSize)
	start, err := r.Peek(sniffSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return wire.ReadResult{}, err
	}
	if mimeType := mediaType(start); mimeType != "" {
		return readMedia(f, info, mimeType)
	}
	enc := detectEncoding(start)
	if isBinary(enc, start) {
		return wire.ReadResult{}, fmt.Errorf("%s is a binary file of %d bytes; look into it with a command such as file or xxd",
			f.Name(), info.Size())
	}
	if enc.bom != "" {
		r = bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), bufferSize)
	}
	content, err := numberedLines(r, p.Offset, p.Limit)
	return wire.ReadResult{Content: &content}, err
}

func isBinary(enc encoding, start []byte) bool { return bytes.IndexByte(enc.toUTF8(start), 0) >= 0 }
