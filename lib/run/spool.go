package run

import (
	"sync"

	"cortex/lib/wire"
)

const blockSize = wire.MaxPayload

var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// A spool holds the bytes of a stream from start to end, and no memory while it is empty.
type spool struct {
	start, end int64
	base       int64 // the offset of the first block's first byte
	blocks     []*[blockSize]byte
}

func (s *spool) len() int64 { return s.end - s.start }

func (s *spool) append(p []byte) {
	for len(p) > 0 {
		used := (s.end - s.base) % blockSize
		if used == 0 {
			s.blocks = append(s.blocks, blocks.Get().(*[blockSize]byte))
		}
		n := copy(s.blocks[len(s.blocks)-1][used:], p)
		p, s.end = p[n:], s.end+int64(n)
	}
}

// copyAt fills as much of p as it can from offset on.
func (s *spool) copyAt(p []byte, offset int64) int {
	p = p[:min(int64(len(p)), s.end-offset)]
	for n := 0; n < len(p); {
		at := offset + int64(n) - s.base
		n += copy(p[n:], s.blocks[at/blockSize][at%blockSize:])
	}
	return len(p)
}

// discard drops the bytes before offset.
func (s *spool) discard(offset int64) {
	s.start = offset
	for len(s.blocks) > 0 && (s.base+blockSize <= s.start || s.len() == 0) {
		blocks.Put(s.blocks[0])
		s.blocks[0] = nil
		s.blocks, s.base = s.blocks[1:], s.base+blockSize
	}
	if len(s.blocks) == 0 {
		s.base = s.end
	}
}
