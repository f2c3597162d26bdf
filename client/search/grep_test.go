package search

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cortex/lib/wire"
)

type params = wire.GrepParams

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

func TestGrep(t *testing.T) {
	root := tree(t, map[string]string{
		"a.go":              "one\nTwo\nthree\nfour\nfive two\n",
		"b/c.py":            "two",
		"-f":                "--version\n",
		".hidden":           "two\n",
		"node_modules/m.js": "two\n",
		"binary":            "two\x00",
		"utf16":             "\xff\xfe\xe9\x00t\x00\xe9\x00\n\x00",
		"long":              strings.Repeat("x", 3*bufferSize) + "needle\nneedle\n",
	})
	file := filepath.Join(root, "a.go")
	eachEngine(t, func(t *testing.T, run engine) {
		for _, c := range []struct {
			p    params
			want string
		}{
			{params{Pattern: "two"}, "@/.hidden\n@/a.go\n@/b/c.py"},
			{params{Pattern: "nothing"}, ""},
			{params{Pattern: "two", Type: "py"}, "@/b/c.py"},
			{params{Pattern: "two", Glob: "b/*.{py,js}"}, "@/b/c.py"},
			{params{Pattern: "two", Glob: "*.js"}, ""},
			{params{Pattern: "--version", Glob: "-f"}, "@/-f"},
			{params{Pattern: "two", Glob: "*.go", IgnoreCase: true, OutputMode: modeCount}, "@/a.go:2"},
			{params{Pattern: "two", Path: filepath.Join(root, "binary")}, "@/binary"},
			{params{Pattern: "two", Path: filepath.Join(root, "node_modules")}, "@/node_modules/m.js"},
			{params{Pattern: `^\wt[\w]$`, OutputMode: modeContent}, "@/utf16:1:été"},
			{params{Pattern: "needle", OutputMode: modeContent}, "@/long:1:[Omitted long matching line]\n@/long:2:needle"},
			{params{Pattern: "one|five", Path: file, OutputMode: modeContent, Around: new(1), Context: new(5)}, "1:one\n2-Two\n--\n4-four\n5:five two"},
			{params{Pattern: "three", Path: file, OutputMode: modeContent, Context: new(1), After: new(0), LineNumbers: new(false)}, "Two\nthree"},
			{params{Pattern: "Two.three", Multiline: true, OutputMode: modeContent}, "@/a.go:2:Two\n@/a.go:3:three"},
			{params{Pattern: "two", Offset: 1, HeadLimit: new(1)}, "@/a.go\n[... 1 more entries, use offset to paginate]"},
			{params{Pattern: "two", Offset: 2, HeadLimit: new(0)}, "@/b/c.py"},
			{params{Pattern: "two", Offset: 3}, "[offset 3 is past the last of 3 entries]"},
		} {
			result, err := grep(t.Context(), run, root, c.p)
			if got := short(root, result.Output); got != c.want || err != nil {
				t.Errorf("%+v: got %q, %v, want %q", c.p, got, err, c.want)
			}
		}
	})
}

func TestGrepRefusals(t *testing.T) {
	root := t.TempDir()
	eachEngine(t, func(t *testing.T, run engine) {
		for p, want := range map[params]string{
			{}:                                    "pattern is required",
			{Pattern: "("}:                        "error",
			{Pattern: `a\nb`}:                     "not allowed",
			{Pattern: "a", Path: "-src"}:          "path must be absolute",
			{Pattern: "a", Path: root + "/no"}:    filepath.Join(root, "no"),
			{Pattern: "a", Path: "/dev/zero"}:     "Not a file",
			{Pattern: "a", Type: "--help"}:        "unrecognized file type",
			{Pattern: "a", Glob: "[a"}:            "invalid glob",
			{Pattern: "a", OutputMode: "lines"}:   "unknown output_mode",
			{Pattern: "a", Offset: -1}:            "must not be negative",
			{Pattern: strings.Repeat("a", 1<<20)}: "too long",
			{Pattern: "a", OutputMode: modeContent, After: new(-1)}: "must be between",
		} {
			_, err := grep(t.Context(), run, root, p)
			wantError(t, err, want)
		}
	})
}

func TestPagesLineUp(t *testing.T) {
	files := map[string]string{}
	for i := range 300 {
		files[fmt.Sprintf("%02d/%d", i/10, i%10)] = "x"
	}
	root := tree(t, files)
	eachEngine(t, func(t *testing.T, run engine) {
		for offset := range 3 {
			result, err := grep(t.Context(), run, root, params{Pattern: "x", Offset: offset * 140})
			if want := fmt.Sprintf("@/%02d/0\n", offset*14); !strings.HasPrefix(short(root, result.Output), want) || err != nil {
				t.Errorf("page %d is %.100q, %v, want %q first", offset, result.Output, err, want)
			}
			if more := strings.HasSuffix(result.Output, "[... 50 more entries, use offset to paginate]"); more != (offset == 0) {
				t.Errorf("page %d announces more: %v", offset, more)
			}
		}
	})
}

func TestOutputIsBounded(t *testing.T) {
	root := tree(t, map[string]string{"a": strings.Repeat(strings.Repeat("x", 400)+"\n", 2000)})
	result, err := Grep(t.Context(), root, params{Pattern: "x", OutputMode: modeContent, HeadLimit: new(0)})
	if len(result.Output) > maxOutputChars+100 || !strings.Contains(result.Output, "chars truncated") || err != nil {
		t.Errorf("got %d bytes, %v", len(result.Output), err)
	}
}

func TestGrepWithoutRipgrep(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	root := tree(t, map[string]string{"a": "x"})
	if result, err := Grep(t.Context(), root, params{Pattern: "x"}); HasRipgrep() || short(root, result.Output) != "@/a" {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestGrepOutOfTimeOrCancelled(t *testing.T) {
	root := tree(t, map[string]string{"a": "x"})
	eachEngine(t, func(t *testing.T, run engine) {
		ctx, cancel := context.WithTimeout(t.Context(), 0)
		defer cancel()
		if result, err := grep(ctx, run, root, params{Pattern: "x"}); !strings.Contains(result.Output, "timed out") || err != nil {
			t.Errorf("out of time: got %+v, %v", result, err)
		}
		ctx, cancel = context.WithCancel(t.Context())
		cancel()
		if _, err := grep(ctx, run, root, params{Pattern: "x"}); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled: got %v", err)
		}
	})
}

func TestUnreadableFileDoesNotFailTheSearch(t *testing.T) {
	root := tree(t, map[string]string{"a": "x", "secret": ""})
	must(t, os.Chmod(filepath.Join(root, "secret"), 0))
	eachEngine(t, func(t *testing.T, run engine) {
		if result, err := grep(t.Context(), run, root, params{Pattern: "x"}); short(root, result.Output) != "@/a" || err != nil {
			t.Errorf("got %+v, %v", result, err)
		}
	})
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
