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
func (t *turn) briefing(unheard bool) string {
	const unseen = "this was said to that turn, and you may not have seen it"
	var text strings.Builder
	text.WriteString("[Cortex: the last turn was interrupted.]\n")
	if len(t.calls) > 0 {
		text.WriteString("[Cortex: these tool calls were in flight. Each may have taken effect in whole, in part or not at all. Check before you repeat one.]\n")
	}
	for _, call := range t.calls {
		fmt.Fprintf(&text, "- %s %s\n", call.Name, wire.Shorten(string(call.Input), briefedInput))
	}
	for _, reply := range t.replies {
		text.WriteString(quote(unseen, api.Event{Text: reply}))
	}
	if unheard {
		text.WriteString(quote(unseen, t.prompt))
	}
	for _, steer := range t.steers {
		text.WriteString(quote(unseen, steer))
	}
	return text.String()
}

func quote(why string, prompt api.Event) string {
	var text strings.Builder
	text.WriteString(prompt.Text)
	for _, path := range prompt.Files {
		text.WriteString(attached(path))
	}
	if text.Len() == 0 {
		return ""
	}
	return fmt.Sprintf("[Cortex: %s.]\n%s\n", why, &text)
}

func attached(path string) string { return fmt.Sprintf("\n[attached, on the hub: %s]", path) }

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
		m.Text += attached(path)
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
