package files

import (
	"bytes"
	"image"
	_ "image/gif" // each format registers itself with image.DecodeConfig
	_ "image/jpeg"
	_ "image/png"
	"io/fs"
	"os"

	_ "golang.org/x/image/bmp"
	_ "golang.org/x/image/webp"

	"cortex/lib/wire"
)

const (
	maxMediaSize = 10 << 20
	pdfType      = "application/pdf"
)

// mediaType names the kind of image or PDF that begins with start, if it is one.
func mediaType(start []byte) string {
	at := func(offset int, magic string) bool {
		return len(start) > offset && bytes.HasPrefix(start[offset:], []byte(magic))
	}
	switch {
	case at(0, "%PDF-"):
		return pdfType
	case at(0, "\x89PNG"):
		return "image/png"
	case at(0, "\xff\xd8\xff"):
		return "image/jpeg"
	case bytes.IndexByte(start, 0) < 0: // the signatures below are letters, which may also begin a text
		return ""
	case at(0, "GIF87a"), at(0, "GIF89a"):
		return "image/gif"
	case at(0, "RIFF") && at(8, "WEBP"):
		return "image/webp"
	case at(0, "BM") && at(15, "\x00\x00\x00"): // the high bytes of the header's size
		return "image/bmp"
	}
	return ""
}

func readMedia(f *os.File, info fs.FileInfo, mimeType string) (wire.ReadResult, error) {
	data, err := readAll(f, info, maxMediaSize)
	if err != nil {
		return wire.ReadResult{}, err
	}
	size := int64(len(data))
	if mimeType == pdfType {
		return wire.ReadResult{PDF: &wire.PDF{Data: data, OriginalSize: size}}, nil
	}
	img := &wire.Image{Data: data, MIMEType: mimeType, OriginalSize: size}
	if config, _, err := image.DecodeConfig(bytes.NewReader(data)); err == nil {
		img.Width, img.Height = config.Width, config.Height
	}
	return wire.ReadResult{Image: img}, nil
}
