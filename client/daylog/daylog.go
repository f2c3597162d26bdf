// Package daylog writes the client's log: one file a day, each kept for two weeks.
package daylog

import (
	"errors"
	"os"
	"path/filepath"
	"time"
)

const (
	nameLayout = "client-20060102.log"
	keptDays   = 14
)

// A Writer appends to the day's file in Dir. It holds no file open, as the log is seldom written
// and may be deleted or shared with another machine.
type Writer struct {
	Dir    string
	pruned string // the name of the file in use when that was last done
}

// Write is not safe for concurrent use; slog's handlers do not need it to be.
func (w *Writer) Write(p []byte) (int, error) {
	now := time.Now()
	name := now.Format(nameLayout)
	if err := os.MkdirAll(w.Dir, 0o700); err != nil {
		return 0, err
	}
	if w.pruned != name {
		w.pruned = name
		w.prune(now.AddDate(0, 0, -keptDays))
	}
	file, err := os.OpenFile(filepath.Join(w.Dir, name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	n, err := file.Write(p)
	return n, errors.Join(err, file.Close())
}

func (w *Writer) prune(before time.Time) {
	entries, _ := os.ReadDir(w.Dir) // tried again tomorrow
	for _, entry := range entries {
		if day, err := time.ParseInLocation(nameLayout, entry.Name(), time.Local); err == nil && day.Before(before) {
			_ = os.Remove(filepath.Join(w.Dir, entry.Name()))
		}
	}
}
