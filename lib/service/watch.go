package service

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
)

// settle lets an editor finish saving before the file is read.
const settle = 100 * time.Millisecond

// Watch calls reload after any of the files changes, and on SIGHUP, until ctx ends. Calls do not overlap.
func Watch(ctx context.Context, reload func(), paths ...string) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	watched := map[string]bool{}
	for _, path := range paths {
		watched[path] = true
		if target, err := filepath.EvalSymlinks(path); err == nil {
			watched[target] = true
		}
	}
	// Editors replace files, so it is their folders that are watched.
	for path := range watched {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			err = watcher.Add(filepath.Dir(path))
		}
		if err != nil {
			_ = watcher.Close()
			return err
		}
	}
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGHUP)
	go func() {
		defer signal.Stop(asked)
		defer func() { _ = watcher.Close() }()
		var settled <-chan time.Time
		for {
			select {
			case event := <-watcher.Events:
				if watched[event.Name] {
					settled = time.After(settle)
				}
			case err := <-watcher.Errors:
				slog.Warn("may have missed a change of config", "error", err)
				settled = time.After(settle)
			case <-asked:
				slog.Info("reading the config again")
				reload()
			case <-settled:
				reload()
			case <-ctx.Done():
				return
			}
		}
	}()
	return nil
}
