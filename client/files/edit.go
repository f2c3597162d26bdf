package files

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"cortex/lib/wire"
)

// Edit replaces literal text in a file, and changes no byte outside the matches. LF and CRLF match each other.
func (a Actions) Edit(ctx context.Context, p wire.EditParams) (wire.ChangeResult, error) {
	path := Native(p.Path)
	if err := edit(ctx, path, p); err != nil {
		return wire.ChangeResult{}, err
	}
	return wire.ChangeResult{Success: true, Instructions: a.instructions(path)}, nil
}

func checkEdit(p wire.EditParams) error {
	switch {
	case p.Old == "":
		return errors.New("old_string is required")
	case !utf8.ValidString(p.Old):
		return errors.New("old_string is not valid UTF-8")
	case p.Old != p.New && unixLines(p.Old) == unixLines(p.New):
		return errors.New("old_string and new_string differ only in line ends, which an edit keeps; convert them with a command")
	}
	return nil
}

func edit(ctx context.Context, path string, p wire.EditParams) error {
	if err := checkEdit(p); err != nil {
		return err
	}
	t, err := openTarget(ctx, path)
	if err != nil {
		return err
	}
	defer t.close()

	data, err := readAll(t.file, t.info, MaxChangeSize)
	if err != nil {
		return err
	}
	if int64(len(data)) != t.info.Size() {
		return t.errChanging()
	}
	data, err = replace(data, unixLines(p.Old), unixLines(p.New), p.ReplaceAll)
	if err != nil || p.Old == p.New {
		return err
	}
	return t.store(ctx, data)
}

// replace finds from in the text of data, and splices to into its bytes. Both have LF line ends.
func replace(data []byte, from, to string, all bool) ([]byte, error) {
	s, text := newSplicer(data)
	first := strings.Index(text, from)
	if first < 0 {
		return nil, errors.New("old_string not found in file")
	}
	if !all && strings.Contains(text[first+1:], from) {
		return nil, errors.New("old_string is not unique in file; include more of the text around it, or set replace_all")
	}

	// What both strings share is context, and keeps its bytes.
	head, tail := sharedEnds(from, to)
	for done := 0; ; {
		i := strings.Index(text[done:], from)
		if i < 0 {
			return s.finish(), nil
		}
		start := done + i
		done = start + len(from)
		if err := s.splice(start+head, done-tail, to[head:len(to)-tail]); err != nil {
			return nil, err
		}
		if len(s.out)+len(s.rest) > MaxChangeSize {
			return nil, fmt.Errorf("%s after this edit (max %dMB)", tooLarge, MaxChangeSize>>20)
		}
	}
}

// sharedEnds measures the whole characters with which a and b both start, and then both end.
func sharedEnds(a, b string) (head, tail int) {
	for head < len(a) {
		_, size := utf8.DecodeRuneInString(a[head:])
		if !strings.HasPrefix(b[head:], a[head:head+size]) {
			break
		}
		head += size
	}
	for a, b = a[head:], b[head:]; a != ""; {
		_, size := utf8.DecodeLastRuneInString(a)
		if !strings.HasSuffix(b, a[len(a)-size:]) {
			break
		}
		a, b, tail = a[:len(a)-size], b[:len(b)-size], tail+size
	}
	return head, tail
}
