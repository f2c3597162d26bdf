package mcp_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/draw"
	"image/jpeg"
	"image/png"
	"io"
	"math/rand/v2"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/image/bmp"
)

func encoded(t *testing.T, encode func(io.Writer, image.Image) error, picture image.Image) []byte {
	t.Helper()
	var file bytes.Buffer
	check(t, encode(&file, picture))
	return file.Bytes()
}

func white(width, height int) image.Image {
	picture := image.NewGray(image.Rect(0, 0, width, height))
	draw.Draw(picture, picture.Bounds(), image.White, image.Point{}, draw.Src)
	return picture
}

// noise does not compress. Its first rows are transparent.
func noise(side int) image.Image {
	picture := image.NewNRGBA(image.Rect(0, 0, side, side))
	_, _ = rand.NewChaCha8([32]byte{}).Read(picture.Pix[32*picture.Stride:])
	return picture
}

func TestImages(t *testing.T) {
	_, lab, c := startLab(t)
	asJPEG := func(w io.Writer, picture image.Image) error { return jpeg.Encode(w, picture, nil) }
	for name, want := range map[string]struct {
		file      []byte
		format    string
		size      image.Point
		note      string
		untouched bool
	}{
		"small":  {file: encoded(t, asJPEG, white(1568, 10)), format: "jpeg", size: image.Pt(1568, 10), untouched: true},
		"wide":   {file: encoded(t, png.Encode, white(3136, 200)), format: "png", size: image.Pt(1568, 100), note: "[scaled down from 3136x200 to 1568x100]"},
		"thread": {file: encoded(t, asJPEG, white(1, 4000)), format: "jpeg", size: image.Pt(1, 1568), note: "[scaled down from 1x4000 to 1x1568]"},
		"bitmap": {file: encoded(t, bmp.Encode, white(30, 20)), format: "png", size: image.Pt(30, 20)},
		"heavy":  {file: encoded(t, png.Encode, noise(1100)), format: "jpeg", size: image.Pt(1100, 1100)},
	} {
		result := c.call("remote_read", file(put(t, lab.Dir, name, string(want.file))))
		equal(t, textOf(result), want.note)
		shown := result.Content[0].(*sdk.ImageContent)
		picture, format, err := image.Decode(bytes.NewReader(shown.Data))
		check(t, err)
		equal(t, format, want.format)
		equal(t, shown.MIMEType, "image/"+format)
		equal(t, picture.Bounds().Size(), want.size)
		equal(t, bytes.Equal(shown.Data, want.file), want.untouched)
		if red, _, _, _ := picture.At(0, 0).RGBA(); red < 0xf000 || len(shown.Data) > 2<<20 {
			t.Errorf("%s has %d bytes, and %#x of red in its white corner", name, len(shown.Data), red)
		}
	}
}

func TestBadImages(t *testing.T) {
	_, lab, c := startLab(t)
	small := encoded(t, png.Encode, white(100, 100))
	holds(t, c.fails("remote_read", file(put(t, lab.Dir, "torn", string(small[:len(small)-20])))), "cannot show", "remote_bash")

	// Only the header claims the size, so a decoder would complain of missing pixels instead.
	binary.BigEndian.PutUint32(small[16:], 60_000)
	binary.BigEndian.PutUint32(small[20:], 60_000)
	binary.BigEndian.PutUint32(small[29:], crc32.ChecksumIEEE(small[12:29]))
	holds(t, c.fails("remote_read", file(put(t, lab.Dir, "bomb", string(small)))), "60000x60000 pixels")
}
