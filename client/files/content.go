package files

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"cortex/lib/wire"
)

// What follows is for callers that open files by rules of their own, and treat their content as the actions do.

// Edited returns data after an edit. It ignores p.Path.
func Edited(data []byte, p wire.EditParams) ([]byte, error) {
	if err := checkEdit(p); err != nil {
		return nil, err
	}
	return replace(data, unixLines(p.Old), unixLines(p.New), p.ReplaceAll)
}

// Restyled returns content in the encoding and line ends of old.
func Restyled(content string, old []byte) []byte {
	return restyle(content, old[:min(len(old), styleSample)])
}

// Resemble gives dst the mode of src and, where the system lets it, its owner and extended attributes.
func Resemble(dst, src *os.File, info fs.FileInfo) error {
	if copyMetadata(dst, src, info) == nil {
		return nil
	}
	return dst.Chmod(info.Mode().Perm())
}

// Lines returns as UTF-8 the whole lines of a text that follow the first offset: as many as fit maxBytes,
// and no more than limit unless that is 0. more says whether any follow those.
func Lines(content io.Reader, offset, limit, maxBytes int) (text string, count int, more bool, err error) {
	r := bufio.NewReaderSize(transform.NewReader(content, unicode.BOMOverride(transform.Nop)), bufferSize)
	if start, _ := r.Peek(sniffSize); isBinary(plainUTF8, start) { // an error comes again below
		return "", 0, false, errors.New("it is a binary file")
	}
	var kept []byte
	var whole int // how much of kept is whole lines
	for _, err = skipLines(r, offset); err == nil && (limit == 0 || count < limit); {
		var part []byte
		part, err = r.ReadSlice('\n')
		if kept = append(kept, part...); len(kept) > maxBytes {
			return string(plainUTF8.toUTF8(kept[:whole])), count, true, nil
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			err = nil
		} else if len(kept) > whole {
			whole, count = len(kept), count+1
		}
	}
	if err == nil {
		_, err = r.Peek(1)
	}
	if more = err == nil; errors.Is(err, io.EOF) {
		err = nil
	}
	return string(plainUTF8.toUTF8(kept)), count, more, err
}
