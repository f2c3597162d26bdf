package search

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

//go:embed types.txt
var typeTable string

// typeGlobs returns the file names of a ripgrep type, such as "py".
func typeGlobs(fileType string) (globs []string, _ error) {
	for line := range strings.Lines(typeTable) {
		name, list, ok := strings.Cut(strings.TrimSpace(line), ": ")
		if ok && (name == fileType || fileType == "all") {
			globs = append(globs, strings.Split(list, ", ")...)
		}
	}
	if globs == nil {
		return nil, fmt.Errorf("unrecognized file type: %s", fileType)
	}
	return globs, nil
}

func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) })
}
