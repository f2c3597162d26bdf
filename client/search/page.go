package search

import (
	"fmt"
	"io"
	"strings"

	"cortex/lib/clip"
)

const maxOutputChars = 500_000

// A page keeps limit lines after the first offset, and counts the others. A limit of 0 keeps all.
type page struct {
	offset, limit int
	seen          int
	kept          *clip.Buffer
}

func newPage(offset, limit int) *page {
	return &page{offset: offset, limit: limit, kept: clip.New(maxOutputChars)}
}

func (p *page) add(line string) {
	n := p.seen - p.offset
	p.seen++
	if n < 0 || p.limit > 0 && n >= p.limit {
		return
	}
	if n > 0 {
		line = "\n" + line
	}
	_, _ = io.WriteString(p.kept, line)
}

func (p *page) text(timedOut bool) string {
	var parts []string
	left := p.seen - p.offset
	if left > 0 {
		parts = append(parts, p.kept.String())
	} else if p.seen > 0 {
		parts = append(parts, fmt.Sprintf("[offset %d is past the last of %d entries]", p.offset, p.seen))
	}
	if p.limit > 0 && left > p.limit {
		parts = append(parts, fmt.Sprintf("[... %d more entries, use offset to paginate]", left-p.limit))
	}
	if timedOut {
		parts = append(parts, "[... search timed out, so the results are incomplete; narrow it with path, glob or type]")
	}
	return strings.Join(parts, "\n")
}
