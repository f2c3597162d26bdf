package files

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// A splicer copies a file's bytes from front to back and replaces ranges of them. The ranges are
// offsets in the file's text: its content as UTF-8 with LF line ends.
type splicer struct {
	enc    encoding
	out    []byte
	rest   []byte // the bytes not yet passed
	offset int    // where in the text rest begins
	crlf   []bool // whether each line ends in CRLF, from the one in which rest begins
}

// newSplicer also returns the text of data.
func newSplicer(data []byte) (*splicer, string) {
	enc := detectEncoding(data)
	s := &splicer{enc: enc, out: append(make([]byte, 0, len(data)), enc.bom...), rest: data[len(enc.bom):]}
	decoded := enc.toUTF8(data)
	crlf := false
	for line := range bytes.Lines(decoded) {
		if bytes.HasSuffix(line, []byte("\n")) {
			crlf = bytes.HasSuffix(line, []byte("\r\n"))
			s.crlf = append(s.crlf, crlf)
		}
	}
	s.crlf = append(s.crlf, crlf) // the last line has no end, and goes by the one before it
	return s, unixLines(string(decoded))
}

// splice replaces the text from start to end. The new lines end as those they replace did, in
// order; any more end as the line in which the range ends.
func (s *splicer) splice(start, end int, text string) (err error) {
	s.out = append(s.out, s.advance(start)...)
	crlf := s.crlf
	s.advance(end)
	crlf = crlf[:len(crlf)-len(s.crlf)+1]
	for line := range strings.Lines(text) {
		if body, ok := strings.CutSuffix(line, "\n"); ok && crlf[0] {
			line = body + "\r\n"
		}
		if len(crlf) > 1 {
			crlf = crlf[1:]
		}
		if s.out, err = s.enc.appendText(s.out, line); err != nil {
			return err
		}
	}
	return nil
}

// advance returns the bytes up to an offset in the text, and moves past them.
func (s *splicer) advance(offset int) []byte {
	passed := s.rest
	for s.offset < offset {
		r, size := s.enc.decode(s.rest)
		s.rest = s.rest[size:]
		if r == '\r' && len(s.rest) > 0 {
			if next, _ := s.enc.decode(s.rest); next == '\n' {
				continue
			}
		}
		if r == '\n' {
			s.crlf = s.crlf[1:]
		}
		s.offset += utf8.RuneLen(r)
	}
	return passed[:len(passed)-len(s.rest)]
}

func (s *splicer) finish() []byte { return append(s.out, s.rest...) }
