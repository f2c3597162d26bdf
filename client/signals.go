package client

import (
	"context"
	"sync"
	"time"

	"cortex/client/spool"
	"cortex/lib/wire"
)

const (
	lookForFiles = time.Second
	// lookForLostJobs is slower, as it opens files of every job, and one that ends well leaves a signal.
	lookForLostJobs = 5 * time.Second
)

// A lookout tells the hub, once, that there are signals to read. It is no run, so it leaves no
// audit record and holds up no update.
type lookout struct {
	sighted chan struct{}

	mu     sync.Mutex // guards cancel
	cancel context.CancelFunc
}

// renew ends the present watch, and returns the life of the next.
func (l *lookout) renew() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cancel != nil {
		l.cancel()
	}
	ctx, cancel := context.WithTimeout(context.Background(), wire.SignalWatch)
	l.cancel = cancel
	return ctx
}

func (l *lookout) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cancel != nil {
		l.cancel()
	}
}

func (c *client) readSignals(_ context.Context, p wire.SignalReadParams) (batch wire.SignalBatch, err error) {
	folder, err := spool.OfUser()
	if err != nil {
		return batch, err
	}
	// Jobs come first, so that the file of one which has ended is among those read.
	batch.Running, batch.Ended = c.jobs().Endings(p.Jobs)
	if batch.Files, err = folder.Read(); err == nil && p.Watch && len(batch.Files) == 0 {
		go c.keepWatch(c.lookout.renew(), folder, batch.Running)
	} else {
		c.lookout.stop()
	}
	return batch, err
}

func (c *client) keepWatch(ctx context.Context, folder spool.Folder, jobs []wire.JobID) {
	for files, lost, sighted := time.Tick(lookForFiles), time.Tick(lookForLostJobs), false; !sighted; {
		select {
		case <-files:
			sighted = folder.HasFiles()
		case <-lost:
			running, _ := c.jobs().Endings(jobs)
			sighted = len(running) < len(jobs)
		case <-ctx.Done():
			return
		}
	}
	select {
	case c.lookout.sighted <- struct{}{}:
	default:
	}
}

func clearSignals(_ context.Context, p wire.SignalClearParams) (wire.SignalClearResult, error) {
	folder, err := spool.OfUser()
	if err != nil {
		return wire.SignalClearResult{}, err
	}
	return folder.Clear(p)
}
