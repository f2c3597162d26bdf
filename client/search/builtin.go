package search

import (
	"context"
	"path/filepath"
	"slices"
)

// builtin is the engine for a device without ripgrep.
func builtin(ctx context.Context, q query, emit func(string)) error {
	s, err := newScanner(q, emit)
	if err != nil {
		return err
	}
	w := walker{volume: q.volume, visit: s.scan}
	if q.fileType != "" {
		if w.typeGlobs, err = typeGlobs(q.fileType); err != nil {
			return err
		}
	}
	if !q.isDir {
		return s.scan(ctx, q.path)
	}
	resolved, err := q.volume.resolve(q.path)
	if err != nil {
		return err
	}
	w.glob = parseRules(resolved, q.glob)
	return w.walk(ctx, q.path, resolved, q.volume.ignoresAbove(resolved))
}

// A walker visits the files that ripgrep would search, in the same order.
type walker struct {
	volume    volume
	glob      rules // the query's: none or one
	typeGlobs []string
	visit     func(ctx context.Context, path string) error
}

// walk knows a folder by two names: dir is shown, and rules are matched against resolved, which has no links.
func (w walker) walk(ctx context.Context, dir, resolved string, ig ignores) error {
	ig = ig.enter(w.volume, resolved)
	entries, _ := w.volume.readDir(dir) // what cannot be read is passed over
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		shown, path := filepath.Join(dir, entry.Name()), filepath.Join(resolved, entry.Name())
		var err error
		switch {
		case !w.wants(path, entry.IsDir(), ig):
		case entry.IsDir():
			err = w.walk(ctx, shown, path, ig)
		case entry.Type().IsRegular():
			err = w.visit(ctx, shown)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// wants has ripgrep's order of precedence: the glob, the ignore files, the type.
func (w walker) wants(path string, isDir bool, ig ignores) bool {
	name := filepath.Base(path)
	if slices.Contains(grepExcluded, name) {
		return false
	}
	if r, ok := w.glob.last(path, isDir); ok {
		return !r.negated
	}
	if len(w.glob) > 0 && !w.glob[0].negated && !isDir {
		return false
	}
	return !ig.hides(path, isDir) && (isDir || w.typeGlobs == nil || matchesAny(w.typeGlobs, name))
}
