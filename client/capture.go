package client

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"cortex/lib/clip"
)

const (
	maxKeptOutput = 256 << 20 // of one stream, so that a runaway loop cannot fill the disk
	keepOutputFor = 7 * 24 * time.Hour
)

// A capture collects one stream of a bash action, and keeps it in a file if it has to be cut.
type capture struct {
	text  *clip.Buffer
	limit int
	dir   string
	early []byte // all of it, until it is long enough to need the file
	file  *os.File
	size  int64
	err   error // why the file is short
}

func (c *client) outputDir() string { return c.home.Path("tmp", "output") }

func (c *client) newCapture(limit, asked int) *capture {
	if asked > 0 {
		limit = min(limit, asked)
	}
	return &capture{text: clip.New(limit), limit: limit, dir: c.outputDir()}
}

// Write never fails: trouble with the file must not disturb the command.
func (c *capture) Write(p []byte) (int, error) {
	if c.file != nil {
		c.keep(p)
	} else if c.err == nil {
		if c.early = append(c.early, p...); len(c.early) > c.limit {
			if c.err = os.MkdirAll(c.dir, 0o700); c.err == nil {
				c.file, c.err = os.CreateTemp(c.dir, "bash-*.txt")
			}
			c.keep(c.early)
			c.early = nil
		}
	}
	return c.text.Write(p)
}

func (c *capture) keep(p []byte) {
	if c.err != nil {
		return
	}
	n, err := c.file.Write(p[:min(int64(len(p)), maxKeptOutput-c.size)])
	if c.size, c.err = c.size+int64(n), err; err == nil && n < len(p) {
		c.err = fmt.Errorf("the limit is %d MiB", maxKeptOutput>>20)
	}
}

// finish returns the text, and the file if the text was cut.
func (c *capture) finish() (text, path string) {
	text = c.text.String()
	if c.file != nil {
		path, c.err = c.file.Name(), errors.Join(c.err, c.file.Close())
	}
	if !c.text.Cut() {
		if path != "" {
			_ = os.Remove(path) // many bytes, but few characters
		}
		return text, ""
	}
	if c.err != nil {
		text += fmt.Sprintf("\n[only the first %d bytes were kept in a file: %v]", c.size, c.err)
	}
	return text, path
}

func (c *client) pruneOutput() {
	entries, _ := os.ReadDir(c.outputDir()) // there may be none
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepOutputFor {
			_ = os.Remove(filepath.Join(c.outputDir(), entry.Name()))
		}
	}
}
