package daylog

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestOneFileADayKeptTwoWeeks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &Writer{Dir: t.TempDir()}
		other := filepath.Join(w.Dir, "client-notes.log")
		if err := os.WriteFile(other, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		for range 2 * 30 {
			time.Sleep(12 * time.Hour)
			if _, err := io.WriteString(w, "line\n"); err != nil {
				t.Fatal(err)
			}
		}
		logs, _ := filepath.Glob(filepath.Join(w.Dir, "client-2*.log"))
		oldest, _ := os.ReadFile(logs[0])
		if _, err := os.Stat(other); err != nil || len(logs) < keptDays || len(logs) > keptDays+1 || string(oldest) != "line\nline\n" {
			t.Errorf("%v; the oldest of %q holds %q", err, logs, oldest)
		}
	})
}
