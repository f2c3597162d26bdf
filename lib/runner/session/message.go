package session

import (
	"errors"
	"fmt"
	"image"
	"io"
	"os"
	"strings"

	"cortex/lib/api"
	"cortex/lib/picture"
	"cortex/lib/runner/engine"
	"cortex/lib/wire"
)

const (
	briefedInput = 2000 // bytes of a call's input
	maxImageFile = 50 << 20
)

// briefing tells the model what its own transcript may not show of a turn that was interrupted.
func (t *turn) briefing() string {
	var text strings.Builder
	if len(t.calls) > 0 {
		text.WriteString("[Cortex: the last turn was interrupted with these tool calls in flight. Each may have taken effect " +
			"in whole, in part or not at all. Check before you repeat one.]\n")
	}
	for _, call := range t.calls {
		fmt.Fprintf(&text, "- %s %s\n", call.Name, wire.Shorten(string(call.Input), briefedInput))
	}
	for _, steer := range t.steers {
		fmt.Fprintf(&text, "[Cortex: this was said during the turn that was interrupted, and you may not have seen it.]\n%s\n", steer.Text)
		for _, path := range steer.Files {
			fmt.Fprintf(&text, "[attached, on the hub: %s]\n", path)
		}
	}
	return text.String()
}

// compose turns a prompt into a message. Every file is named, and images are shown too.
func compose(prompt api.Event, briefing string) engine.Message {
	if prompt.Compact {
		return engine.Message{Compact: true}
	}
	m := engine.Message{Text: prompt.Text}
	if briefing != "" {
		m.Text = briefing + "\n" + m.Text
	}
	for _, path := range prompt.Files {
		m.Text += fmt.Sprintf("\n[attached, on the hub: %s]", path)
		switch shown, err := readPicture(path); {
		case err == nil:
			m.Images, m.Text = append(m.Images, engine.Image{MIME: shown.MIME, Data: shown.Data}), m.Text+shown.Note
		case !errors.Is(err, image.ErrFormat):
			m.Text += fmt.Sprintf("[it cannot be shown: %v]", err)
		}
	}
	return m
}

func readPicture(path string) (*picture.Picture, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if _, _, err := image.DecodeConfig(file); err != nil {
		return nil, image.ErrFormat
	}
	data, err := io.ReadAll(io.NewSectionReader(file, 0, maxImageFile))
	if err != nil {
		return nil, err
	}
	return picture.Fit(data)
}
