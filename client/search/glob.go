package search

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"cortex/client/files"
	"cortex/lib/wire"
)

const (
	maxFiles        = 500
	maxAlternatives = 1024
	noDirectory     = "Directory not found" // the base protocol fixes this text
)

var globExcluded = []string{".git", ".svn", ".hg", "node_modules", "__pycache__", ".tox", ".mypy_cache"}

// Glob lists the files that match a pattern, or the folders if it ends in a slash.
// It looks in dir unless p names a path.
func Glob(ctx context.Context, dir string, p wire.GlobParams) (wire.GlobResult, error) {
	root, err := startPath(dir, p.Path)
	if err != nil {
		return wire.GlobResult{}, err
	}
	pattern := filepath.ToSlash(files.Native(p.Pattern))
	if err := checkGlob(pattern); err != nil {
		return wire.GlobResult{}, err
	}
	if info, err := os.Stat(root); errors.Is(err, fs.ErrPermission) {
		return wire.GlobResult{}, err
	} else if err != nil || !info.IsDir() {
		return wire.GlobResult{}, fmt.Errorf("%s: %s", noDirectory, root)
	}

	return device.glob(ctx, root, pattern)
}

func (v volume) glob(ctx context.Context, root, pattern string) (wire.GlobResult, error) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	g := globber{volume: v, folders: strings.HasSuffix(pattern, "/"), found: []string{}}
	base, rest := doublestar.SplitPattern(path.Clean(pattern))
	if base = filepath.FromSlash(base + "/"); !filepath.IsAbs(base) {
		base = filepath.Join(root, base)
	}
	g.pattern, g.segments = rest, strings.Split(rest, "/")
	timedOut, err := outcome(ctx, g.walk(ctx, base, "", 0))
	full := errors.Is(err, fs.SkipAll)
	if err != nil && !full {
		return wire.GlobResult{}, err
	}
	slices.Sort(g.found)
	return wire.GlobResult{Files: g.found, Truncated: full || timedOut, TimedOut: timedOut}, nil
}

func checkGlob(pattern string) error {
	if err := checkPattern(pattern); err != nil {
		return err
	}
	if !doublestar.ValidatePattern(pattern) {
		return fmt.Errorf("invalid glob %q: close each [ and {, or escape it with a backslash", pattern)
	}
	// A match may try every combination, and cannot be interrupted.
	alternatives := 1
	for _, group := range strings.Split(pattern, "{")[1:] {
		if alternatives *= strings.Count(group, ",") + 1; alternatives > maxAlternatives {
			return fmt.Errorf("glob has more than %d combinations of {a,b} alternatives", maxAlternatives)
		}
	}
	return nil
}

type globber struct {
	volume   volume
	pattern  string
	segments []string // of pattern
	folders  bool     // list folders instead of files
	found    []string
}

// walk returns fs.SkipAll on finding a match past the limit.
func (g *globber) walk(ctx context.Context, dir, prefix string, depth int) error {
	entries, err := g.volume.readDir(dir)
	if depth == 0 && errors.Is(err, fs.ErrPermission) {
		return err
	}
	// Hidden names go last, so that a .venv cannot crowd out the project.
	slices.SortStableFunc(entries, func(a, b fs.DirEntry) int { return hiddenRank(a) - hiddenRank(b) })
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		name := entry.Name()
		full, isDir, isLink := filepath.Join(dir, name), entry.IsDir(), entry.Type() == fs.ModeSymlink
		if isLink {
			info, err := g.volume.stat(full)
			isDir = err == nil && info.IsDir()
		}
		if isDir && slices.Contains(globExcluded, name) && !slices.Contains(g.segments, name) {
			continue
		}
		if isDir == g.folders && doublestar.MatchUnvalidated(g.pattern, prefix+name) {
			if len(g.found) == maxFiles {
				return fs.SkipAll
			}
			g.found = append(g.found, g.volume.show(full))
		}
		if isDir && g.enters(name, depth, isLink) {
			if err := g.walk(ctx, full, prefix+name+"/", depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// enters reports whether a folder may hold matches. Like a shell's, ** follows no link, so no walk loops.
func (g *globber) enters(name string, depth int, isLink bool) bool {
	for _, segment := range g.segments[:min(depth+1, len(g.segments))] {
		if strings.Contains(segment, "**") {
			return !isLink
		}
		if !doublestar.ValidatePattern(segment) { // a slash within braces: segments are not levels
			return !isLink && (depth < len(g.segments)-1 || strings.Contains(g.pattern, "**"))
		}
	}
	return depth < len(g.segments)-1 && doublestar.MatchUnvalidated(g.segments[depth], name)
}

func hiddenRank(entry fs.DirEntry) int {
	if strings.HasPrefix(entry.Name(), ".") {
		return 1
	}
	return 0
}
