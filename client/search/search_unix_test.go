//go:build unix

package search

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cortex/lib/wire"
)

func needRipgrep(t *testing.T) {
	t.Helper()
	if !HasRipgrep() {
		t.Skip("rg is not installed")
	}
}

func eachEngine(t *testing.T, test func(*testing.T, engine)) {
	t.Run("builtin", func(t *testing.T) { test(t, builtin) })
	t.Run("ripgrep", func(t *testing.T) {
		needRipgrep(t)
		test(t, ripgrep)
	})
}

func TestGlobLinksAndEscapes(t *testing.T) {
	root := tree(t, map[string]string{"a.go": "", "[id]/p.ts": ""})
	must(t, os.Symlink(root, filepath.Join(root, "loop")))
	for pattern, want := range map[string]string{"**/*.go": "@/a.go", "*/a.go": "@/loop/a.go", `\[id\]/*`: "@/[id]/p.ts"} {
		result, err := Glob(t.Context(), root, wire.GlobParams{Pattern: pattern})
		if got := short(root, strings.Join(result.Files, ",")); got != want || err != nil {
			t.Errorf("%s: got %+v, %v, want %s", pattern, result, err, want)
		}
	}
}

func TestGrepRefusesADevice(t *testing.T) {
	_, err := Grep(t.Context(), "/dev/zero", params{Pattern: "a"})
	wantError(t, err, "Not a file")
}

func TestEnginesAgree(t *testing.T) {
	needRipgrep(t)
	must(t, flag.Set("rapid.seed", "1"))
	text := "foo bar\n\nFoo\r\nbaz 12\nété 汉字\nx\ny\nz\nfoo foo\n" + strings.Repeat("b", 499) + "\n" + strings.Repeat("b", 501) + "\nlast foo"
	files := map[string]string{
		".git/info/exclude": "private\n", ".git/config": text, "sub/.git/HEAD": "",
		".gitignore": "# notes\n*.log\n!keep.log\n/build/\ndocs/**\n!docs/in.md\n", "src/.gitignore": "/gen.go\r\n",
		".ignore": "*.tmp\n", ".rgignore": "!yes.tmp\n",
		"empty": "", "binary.go": "foo\n\x00", "bom.txt": "\xef\xbb\xbffoo\n", "ended.txt": "foo\nbar\n",
	}
	for name := range strings.FieldsSeq(`a.go a/b.go a-b.go B.py .hidden/h.go private x.log keep.log no.tmp yes.tmp Makefile
		build/o.go docs/in.md docs/out.md src/gen.go src/build/k.go src/y.log sub/own.log __pycache__/p.py`) {
		files[name] = text
	}
	root := tree(t, files)
	must(t, os.Symlink("src", filepath.Join(root, "link")))
	must(t, os.Symlink("a.go", filepath.Join(root, "link.go")))

	rapid.Check(t, func(t *rapid.T) {
		one := func(label string, values ...string) string { return rapid.SampledFrom(values).Draw(t, label) }
		lines := rapid.Ptr(rapid.IntRange(0, 3), true)
		p := params{
			Pattern:     one("pattern", "foo", "^foo", "foo$", `\d+`, `^\w+ \w+$`, `[^\s]\W`, "^$", "b{499}", "x.y", `bar\s+F`, `y\nz`, "ÉTÉ", "(ba[rz])|z"),
			Path:        filepath.Join(root, one("path", "", "", "src", "link", "sub", "a.go", "link.go")),
			Glob:        one("glob", "", "", "*.go", "!*.go", "*.{log,py}", "src/**", "!src", "/a*"),
			Type:        one("type", "", "", "go", "make"),
			OutputMode:  one("mode", modeContent, modeContent, modeCount, modeFiles),
			IgnoreCase:  rapid.Bool().Draw(t, "-i"),
			Multiline:   rapid.Bool().Draw(t, "multiline"),
			LineNumbers: new(rapid.Bool().Draw(t, "-n")),
			After:       lines.Draw(t, "-A"),
			Before:      lines.Draw(t, "-B"),
			HeadLimit:   new(0),
		}
		if p.Pattern == "^$" {
			p.Multiline = false // rg would print context for a line after the last
		}
		want, wantErr := grep(context.Background(), ripgrep, root, p)
		got, err := grep(context.Background(), builtin, root, p)
		if got != want || (err == nil) != (wantErr == nil) {
			t.Fatalf("builtin (%v):\n%.700s\nripgrep (%v):\n%.700s", err, short(root, got.Output), wantErr, short(root, want.Output))
		}
	})
}
