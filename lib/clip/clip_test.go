package clip

import (
	"bytes"
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMarkerOnlyWhenCut(t *testing.T) {
	for text, want := range map[string]string{
		"":            "",
		"0123456":     "0123456",
		"汉汉汉汉汉汉汉汉汉汉":  "汉汉汉汉汉汉汉汉汉汉",
		"01234汉x🙂789": "01234汉\n\n[... 1 chars truncated ...]\n\n🙂789",
	} {
		b := New(10)
		_, _ = fmt.Fprint(b, text)
		if got := b.String(); got != want || b.Cut() != (text != want) {
			t.Errorf("%q became %q (cut: %v), want %q", text, got, b.Cut(), want)
		}
	}
}

func TestWriteBoundariesDoNotMatter(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	piece := rapid.SampledFrom([]string{"a", "0123456789", "é", "汉", "🙂", "\xff", "\x80", "\xe6", "\xf0\x9f\x99"})
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(0, 20).Draw(t, "limit")
		text := strings.Join(rapid.SliceOfN(piece, limit, 150).Draw(t, "text"), "")
		b := New(limit)
		for done := 0; done < len(text); {
			n := rapid.IntRange(1, len(text)-done).Draw(t, "write")
			_, _ = b.Write([]byte(text[done : done+n]))
			done += n
			if got, want := b.String(), clipWhole(text[:done], limit); got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}

// clipWhole is the plain way, with all of the text in hand.
func clipWhole(text string, limit int) string {
	chars := strings.Split(text, "")
	if len(chars) <= limit {
		return text
	}
	head, dropped := limit*6/10, len(chars)-limit
	return fmt.Sprintf("%s\n\n[... %d chars truncated ...]\n\n%s",
		strings.Join(chars[:head], ""), dropped, strings.Join(chars[head+dropped:], ""))
}

func TestMemoryIsConstant(t *testing.T) {
	b, block := New(1000), bytes.Repeat([]byte("log 汉\n"), 100)
	write := func() {
		for range 1000 {
			_, _ = b.Write(block)
		}
	}
	write()
	if n := testing.AllocsPerRun(3, write); n > 0 {
		t.Errorf("a full buffer allocated %v times", n)
	}
}

func BenchmarkWrite(b *testing.B) {
	for name, line := range map[string]string{"ascii": "step 1 loss 0.5\n", "cjk": "汉汉汉汉汉\n"} {
		b.Run(name, func(b *testing.B) {
			buf, block := New(200_000), bytes.Repeat([]byte(line), 2048)
			b.SetBytes(int64(len(block)))
			for b.Loop() {
				_, _ = buf.Write(block)
			}
		})
	}
}
