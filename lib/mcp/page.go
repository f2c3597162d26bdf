package mcp

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// The characters that a model is given at once.
const (
	maxStreamChars = 30_000  // of a command's stdout, and of its stderr
	maxListChars   = 20_000  // of matches or devices
	maxFileChars   = 100_000 // of a file's text, of paths, and of AGENTS.md files
)

// page keeps the lines that fit in limit characters, and says how to get those after them. offset
// is the number of lines that came before text.
func page(text string, offset, limit int) string {
	kept, cut := firstLines(text, limit)
	if !cut {
		return text
	}
	return fmt.Sprintf("%s\n[... cut at %d characters; continue with offset=%d]", kept, limit, offset+strings.Count(kept, "\n")+1)
}

// firstLines keeps the whole lines that fit in limit characters, or else the start of the first.
func firstLines(text string, limit int) (kept string, cut bool) {
	if len(text) <= limit {
		return text, false
	}
	end := 0
	for range limit {
		_, size := utf8.DecodeRuneInString(text[end:])
		end += size
	}
	if text[end:] == "" || text[end:] == "\n" {
		return text, false
	}
	if lineEnd := strings.LastIndexByte(text[:end+1], '\n'); lineEnd >= 0 {
		end = lineEnd
	}
	return text[:end], true
}

// withLine adds a line to text, and changes nothing that is there.
func withLine(text, line string) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + line
}
