package lifecycle

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"
)

// signal fills a channel of one without waiting.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// A backOff says when to try again.
type backOff struct {
	failures  int
	notBefore time.Time
}

// fail doubles the wait, from a second up to longest.
func (b *backOff) fail(longest time.Duration) {
	b.notBefore = time.Now().Add(min(time.Second<<min(b.failures, 10), longest))
	b.failures++
}

func (b *backOff) waiting() bool { return time.Now().Before(b.notBefore) }

// trouble is why a device is not online, for anyone to read while its worker is busy.
type trouble struct{ why atomic.Pointer[error] }

func (t *trouble) get() error {
	if why := t.why.Load(); why != nil {
		return *why
	}
	return nil
}

// set logs each new reason once.
func (t *trouble) set(device string, why error) {
	if why != nil && why.Error() != fmt.Sprint(t.get()) {
		slog.Warn("device not online", "device", device, "reason", why)
	}
	t.why.Store(&why)
}
