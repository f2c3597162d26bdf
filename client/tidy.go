package client

import (
	"context"
	"log/slog"
	"time"
)

// tidy deletes what has been kept for long enough, now and every hour.
func (c *client) tidy(ctx context.Context) {
	for tick := time.Tick(time.Hour); ; {
		c.pruneOutput()
		if err := c.jobs().Prune(); err != nil {
			slog.Warn("cannot delete old jobs", "error", err)
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}
