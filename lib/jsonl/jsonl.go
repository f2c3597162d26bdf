// Package jsonl keeps append-only logs of JSON Lines. A last line without its newline is a torn
// write: readers drop it, and the next writer cuts it off.
package jsonl

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"sync"
)

// A Log is the one writer of a file. It is safe for concurrent use.
type Log struct {
	mu   sync.Mutex
	file *os.File
	size int64 // of the whole lines
}

// Open opens the log at path, making it and its folder if need be.
func Open(path string) (*Log, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	size, err := wholeLines(file)
	if err == nil {
		err = file.Truncate(size)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Log{file: file, size: size}, nil
}

// wholeLines returns the offset just past the last newline.
func wholeLines(file *os.File) (int64, error) {
	end, err := file.Seek(0, io.SeekEnd)
	block := make([]byte, 4096)
	for end > 0 && err == nil {
		start := max(0, end-int64(len(block)))
		var n int
		n, err = file.ReadAt(block[:end-start], start)
		if i := bytes.LastIndexByte(block[:n], '\n'); i >= 0 {
			return start + int64(i) + 1, nil
		}
		end = start
	}
	return 0, err
}

// Append adds records, or on failure nothing. They survive the process at once, and a power cut after Sync.
func (l *Log) Append(records ...any) error { return l.add(records, func() error { return nil }) }

// Commit adds records durably, or on failure nothing. Some file systems say only at the sync that they are full.
func (l *Log) Commit(records ...any) error { return l.add(records, l.Sync) }

func (l *Log) add(records []any, settle func() error) error {
	var line bytes.Buffer
	for _, record := range records {
		if err := NewEncoder(&line).Encode(record); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := l.file.WriteAt(line.Bytes(), l.size)
	if err == nil {
		err = settle()
	}
	if err != nil {
		return errors.Join(err, l.file.Truncate(l.size))
	}
	l.size += int64(line.Len())
	return nil
}

// Sync makes what was appended durable.
func (l *Log) Sync() error { return l.file.Sync() }

// Close closes the file.
func (l *Log) Close() error { return l.file.Close() }

// NewEncoder returns an encoder that writes one value a line, and leaves <, > and & readable.
func NewEncoder(w io.Writer) *json.Encoder {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	return enc
}

// Read yields the records in the log at path; a missing file has none. A damaged line yields an
// error, and reading goes on if the caller does.
func Read[T any](path string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		file, err := os.Open(path)
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				yield(none, err)
			}
			return
		}
		defer func() { _ = file.Close() }()
		lines := bufio.NewReaderSize(file, 64<<10)
		for number := 1; ; number++ {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(none, err)
				}
				return
			}
			var record T
			if err = json.Unmarshal(line, &record); err != nil {
				err = fmt.Errorf("%s: line %d: %w", path, number, err)
			}
			if !yield(record, err) {
				return
			}
		}
	}
}
