package chat

import (
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// fullWidth is text as a Chinese keyboard types it.
func fullWidth(text string) string {
	return strings.Map(func(r rune) rune {
		if '!' <= r && r <= '~' {
			return r - '!' + '！'
		}
		return r
	}, text)
}

func FuzzCommand(f *testing.F) {
	for _, seed := range []string{"!model opus", "！Model　gpt-5。1。", "\u200b`!new`", "! login pi groq", "!logn", ": !cancel\nnow", "! so be it", "![plot](a.png)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return // both platforms deliver JSON
		}
		c, isCommand := parseCommand(text)
		if wide, ok := parseCommand(fullWidth(text)); ok != isCommand || wide.name != c.name || !slices.Equal(wide.args, c.args) {
			t.Errorf("%q is read as %q, but in full width as %q", text, c, wide)
		}
		if !isCommand {
			return
		}
		if c.name == "" || strings.ContainsFunc(c.name+strings.Join(c.args, ""), unicode.IsSpace) || slices.Contains(c.args, "") {
			t.Errorf("%q is not cut into words: %q", text, c)
		}
		const key = "sk-ant-abcdefgh"
		if _, known := findCommand(c.name); (!known || c.name == "login") && strings.Contains(withoutSecrets(text+" "+key), " "+key) {
			t.Errorf("a key after %q is kept", text)
		}
	})
}
