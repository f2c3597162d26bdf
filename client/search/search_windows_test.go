package search

import (
	"path/filepath"
	"strings"
	"testing"

	"cortex/lib/wire"
)

// eachEngine leaves out ripgrep, which Wine does not have.
func eachEngine(t *testing.T, test func(*testing.T, engine)) { test(t, builtin) }

func TestDrivePaths(t *testing.T) {
	root := tree(t, map[string]string{"src/a.go": "needle\r\n"})
	posix, want := "/"+strings.ToLower(root[:1])+filepath.ToSlash(root[2:]), root+`\src\a.go`
	for _, p := range []wire.GlobParams{
		{Path: posix, Pattern: "**/*.go"}, {Path: root, Pattern: `src\*.go`}, {Pattern: posix + "/src/*"}, {Pattern: root + `\*\a.go`},
	} {
		if got, err := Glob(t.Context(), `C:\`, p); len(got.Files) != 1 || got.Files[0] != want {
			t.Errorf("%+v: got %+v, %v", p, got, err)
		}
	}
	if got, err := Grep(t.Context(), `C:\`, params{Path: posix, Pattern: "needle", Glob: "src/*.go"}); got.Output != want {
		t.Errorf("got %+v, %v", got, err)
	}
}
