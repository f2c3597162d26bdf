package files

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// An encoding works a character at a time, so that an edit knows which bytes it matched.
type encoding struct {
	bom    string
	decode func(p []byte) (r rune, size int) // p is not empty, and size is at least 1
	encode func(dst []byte, r rune) ([]byte, error)
}

var (
	plainUTF8 = encoding{decode: decodeUTF8, encode: encodeUTF8}
	latin1    = encoding{decode: decodeUTF8, encode: encodeLatin1}
	marked    = []encoding{
		{bom: "\xef\xbb\xbf", decode: decodeUTF8, encode: encodeUTF8},
		utf16Encoding("\xff\xfe", binary.LittleEndian, binary.LittleEndian),
		utf16Encoding("\xfe\xff", binary.BigEndian, binary.BigEndian),
	}
)

// detectEncoding trusts a byte order mark. Without one, data is UTF-8 unless most of its non-ASCII is not.
func detectEncoding(data []byte) encoding {
	for _, enc := range marked {
		if bytes.HasPrefix(data, []byte(enc.bom)) {
			return enc
		}
	}
	valid, stray := 0, 0
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if size > 1 {
			valid++
		} else if r == utf8.RuneError {
			stray++
		}
		data = data[size:]
	}
	if stray > valid {
		return latin1
	}
	return plainUTF8
}

// toUTF8 decodes data, which starts with the byte order mark if the encoding has one.
func (e encoding) toUTF8(data []byte) []byte {
	text := make([]byte, 0, len(data))
	for data = data[len(e.bom):]; len(data) > 0; {
		r, size := e.decode(data)
		text, data = utf8.AppendRune(text, r), data[size:]
	}
	return text
}

func (e encoding) appendText(dst []byte, text string) (_ []byte, err error) {
	for _, r := range text {
		if dst, err = e.encode(dst, r); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// decodeUTF8 takes a stray byte as Latin-1, in its Windows superset, so that it can be shown and matched.
func decodeUTF8(p []byte) (rune, int) {
	r, size := utf8.DecodeRune(p)
	if r == utf8.RuneError && size == 1 {
		r = charmap.Windows1252.DecodeByte(p[0])
	}
	return r, size
}

func encodeUTF8(dst []byte, r rune) ([]byte, error) { return utf8.AppendRune(dst, r), nil }

func encodeLatin1(dst []byte, r rune) ([]byte, error) {
	b, ok := charmap.Windows1252.EncodeRune(r)
	if !ok {
		return nil, fmt.Errorf("the file is not UTF-8, and Latin-1 has no %q; convert the file first, as with iconv", r)
	}
	return append(dst, b), nil
}

func utf16Encoding(bom string, in binary.ByteOrder, out binary.AppendByteOrder) encoding {
	decode := func(p []byte) (rune, int) {
		if len(p) < 2 {
			return utf8.RuneError, 1
		}
		r := rune(in.Uint16(p))
		if !utf16.IsSurrogate(r) {
			return r, 2
		}
		if len(p) >= 4 {
			if r = utf16.DecodeRune(r, rune(in.Uint16(p[2:]))); r != utf8.RuneError {
				return r, 4
			}
		}
		return utf8.RuneError, 2
	}
	encode := func(dst []byte, r rune) ([]byte, error) {
		for _, unit := range utf16.AppendRune(make([]uint16, 0, 2), r) {
			dst = out.AppendUint16(dst, unit)
		}
		return dst, nil
	}
	return encoding{bom: bom, decode: decode, encode: encode}
}
