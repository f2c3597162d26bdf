package search

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cortex/lib/wire"
)

func TestGlob(t *testing.T) {
	root := tree(t, map[string]string{
		"a.go": "", "-b c.ts": "", ".env": "", "src/x.go": "", "src/deep/y.go": "", "[id]/p.ts": "",
		".git/z.go": "", "node_modules/m/i.js": "",
	})
	for pattern, want := range map[string]string{
		"*":                          "@/-b c.ts,@/.env,@/a.go",
		"*/":                         "@/[id],@/src",
		"**/*.go":                    "@/a.go,@/src/deep/y.go,@/src/x.go",
		"./src/**":                   "@/src/deep/y.go,@/src/x.go",
		"*.{go,ts}":                  "@/-b c.ts,@/a.go",
		"{src/deep,node_modules}/y*": "@/src/deep/y.go",
		"-b c.*":                     "@/-b c.ts",
		"[[]id]/*":                   "@/[id]/p.ts",
		"src/x.go":                   "@/src/x.go",
		"node_modules/**/*.js":       "@/node_modules/m/i.js",
		"**/node_modules/*/*.js":     "@/node_modules/m/i.js",
		root + "/src/*.go":           "@/src/x.go",
		"missing/*":                  "",
		"$(touch x)":                 "",
	} {
		result, err := Glob(t.Context(), root, wire.GlobParams{Pattern: pattern})
		if got := short(root, strings.Join(result.Files, ",")); got != want || result.Files == nil || result.Truncated || err != nil {
			t.Errorf("%s: got %+v, %v, want %s", pattern, result, err, want)
		}
	}
	result, err := Glob(t.Context(), t.TempDir(), wire.GlobParams{Pattern: "*", Path: filepath.Join(root, "[id]")})
	if len(result.Files) != 1 || err != nil {
		t.Errorf("a path with brackets gave %+v, %v", result, err)
	}
}

func TestExcludedFoldersDoNotUseUpTheLimit(t *testing.T) {
	files := map[string]string{"a.js": "", "src/b.js": "", "z.js": ""}
	for i := range 2000 {
		files[fmt.Sprintf("node_modules/m/%d.js", i)] = ""
	}
	root := tree(t, files)
	result, err := Glob(t.Context(), root, wire.GlobParams{Pattern: "**/*.js"})
	if got := short(root, strings.Join(result.Files, ",")); got != "@/a.js,@/src/b.js,@/z.js" || result.Truncated || err != nil {
		t.Errorf("got %.100s, truncated %v, %v", got, result.Truncated, err)
	}

	must(t, os.Rename(filepath.Join(root, "node_modules"), filepath.Join(root, ".venv")))
	result, err = Glob(t.Context(), root, wire.GlobParams{Pattern: "**/*.js"})
	if len(result.Files) != maxFiles || !result.Truncated || !slices.Contains(result.Files, filepath.Join(root, "z.js")) || err != nil {
		t.Errorf("got %d files, truncated %v, %v", len(result.Files), result.Truncated, err)
	}
}

func TestGlobRefusals(t *testing.T) {
	root := t.TempDir()
	for p, want := range map[wire.GlobParams]string{
		{}:                                     "pattern is required",
		{Pattern: "[a"}:                        "invalid glob",
		{Pattern: strings.Repeat("{a,a}", 40)}: "combinations",
		{Pattern: "*", Path: "src"}:            "path must be absolute",
		{Pattern: "*", Path: root + "/no"}:     "Directory not found: " + filepath.Join(root, "no"),
	} {
		_, err := Glob(t.Context(), root, p)
		wantError(t, err, want)
	}
}

func TestGlobOutOfTime(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	result, err := Glob(ctx, tree(t, map[string]string{"a": ""}), wire.GlobParams{Pattern: "*"})
	if !result.TimedOut || !result.Truncated || err != nil {
		t.Errorf("got %+v, %v", result, err)
	}
}
