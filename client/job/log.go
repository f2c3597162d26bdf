package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"time"

	"cortex/lib/wire"
)

// Log copies a job's log to out, and what is added to it until the job ends or the wait is over.
func (s Store) Log(ctx context.Context, p wire.JobLogParams, out io.Writer) (wire.JobLogResult, error) {
	job, err := s.get(p.ID)
	if err != nil {
		return wire.JobLogResult{}, err
	}
	switch {
	case p.Limit < 0:
		return wire.JobLogResult{}, errors.New("limit cannot be negative")
	case p.Offset > job.LogBytes:
		return wire.JobLogResult{}, fmt.Errorf("offset %d is past the end of the log, which has %d bytes", p.Offset, job.LogBytes)
	case p.Offset < 0:
		p.Offset = max(job.LogBytes+p.Offset, 0)
	}
	log, err := os.Open(job.LogFile)
	if err != nil {
		return wire.JobLogResult{}, err
	}
	defer func() { _ = log.Close() }()
	last := int64(math.MaxInt64)
	if p.Limit > 0 {
		last = p.Offset + min(p.Limit, last-p.Offset)
	}
	for next, giveUp := p.Offset, time.Now().Add(p.Wait()); ; {
		piece := min(job.LogBytes, last, next+wire.MaxPayload) - next
		switch {
		case ctx.Err() != nil:
			err = ctx.Err()
		case piece > 0:
			_, err = io.CopyN(out, io.NewSectionReader(log, next, piece), piece)
			next += piece
		case next == last || job.State != wire.JobRunning || !time.Now().Before(giveUp):
			return wire.JobLogResult{Job: job, Offset: p.Offset}, nil
		default:
			if err = pause(ctx); err == nil {
				job, err = s.get(p.ID)
			}
		}
		if err != nil {
			return wire.JobLogResult{}, err
		}
	}
}

// A logWriter never fails: a full disk costs a job its output, but must not end it.
type logWriter struct {
	mu      sync.Mutex // guards all below
	file    io.Writer
	dropped int64 // in all
	gap     int64 // since the log last had room
	why     error
}

func (w *logWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.gap > 0 {
		if _, err := fmt.Fprintf(w.file, "\n[cortex: %d bytes of output were dropped: %v]\n", w.gap, w.why); err == nil {
			w.gap = 0
		}
	}
	written := 0
	if w.gap == 0 {
		written, w.why = w.file.Write(p)
	}
	w.gap += int64(len(p) - written)
	w.dropped += int64(len(p) - written)
	return len(p), nil
}

func (w *logWriter) droppedBytes() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.dropped
}
