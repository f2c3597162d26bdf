//go:build unix

package notice

import (
	"errors"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"cortex/lib/cortextest/fulldisk"
	"cortex/lib/home"
)

func TestNoticesWaitForRoomInOrder(t *testing.T) {
	fulldisk.Test(t, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			dir := home.Dir(t.TempDir())
			want := func(want ...string) {
				t.Helper()
				time.Sleep(time.Minute)
				all, err := Since(dir, time.Time{})
				if err != nil || !slices.EqualFunc(all, want, func(n Notice, text string) bool { return n.Text == text }) {
					t.Errorf("got %v, %v, want %q", all, err, want)
				}
			}
			Post(dir, "test", "a")
			free := fulldisk.Fill(t, 100) // within the second line
			Post(dir, "test", "b")
			if err := Append(dir, Notice{Text: "refused"}); !errors.Is(err, syscall.EFBIG) {
				t.Errorf("got %v", err)
			}
			want("a")
			free()
			Post(dir, "test", "c")
			want("a", "b", "c")
		})
	})
}
