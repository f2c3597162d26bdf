// Package transfer turns a file or a folder into a stream, and a stream back into files.
//
// A stream is a line of JSON for each entry, parents first. A file's line is followed by its bytes
// and their CRC-32C. The first line states the total, and the last marks the end, so a stream that
// was cut is never taken for a whole one.
package transfer

import (
	"bytes"
	"encoding/json"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"time"
)

const (
	kindTotal  = "total"
	kindFile   = "file"
	kindFolder = "folder"
	kindLink   = "link"
	kindEnd    = "end"
)

// top is the name of the first entry. Only the receiver chooses what that is called.
const top = "."

// An entry's names are bytes, as a Unix name need not be UTF-8.
type entry struct {
	Kind    string `json:"kind"`
	Name    []byte `json:"name,omitempty"` // below top, with slashes
	Mode    uint32 `json:"mode,omitempty"` // the permission bits
	MtimeNs int64  `json:"mtimeNs,omitempty"`
	Size    int64  `json:"size,omitempty"`
	Target  []byte `json:"target,omitempty"` // of a link
}

func (e entry) perm() fs.FileMode { return fs.FileMode(e.Mode).Perm() }
func (e entry) mtime() time.Time  { return time.Unix(0, e.MtimeNs) }

func (e entry) writeTo(w io.Writer) error { return json.NewEncoder(w).Encode(e) }

const bufferSize = 256 << 10

func newChecksum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// Total returns the number of bytes in a stream's files, given the start of that stream.
func Total(start []byte) (size int64, ok bool) {
	var e entry
	line, _, _ := bytes.Cut(start, []byte("\n"))
	ok = json.Unmarshal(line, &e) == nil && e.Kind == kindTotal
	return e.Size, ok
}
