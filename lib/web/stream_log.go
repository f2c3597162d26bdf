package web

import (
	"context"

	"cortex/lib/wire"
)

// logTail is how much of what a job has already written is sent.
const logTail = 128 << 10

// A jobLog sends a job's output, and then how it ended.
type jobLog struct {
	*feed
	id     wire.JobID
	offset int64 // of the next byte to send; negative for the tail
}

// A logPiece has bytes, since it may end inside a character.
type logPiece struct {
	Offset int64  `json:"offset"`
	Data   []byte `json:"data"`
}

func (l *jobLog) follow(ctx context.Context, well func()) error {
	job, err := l.devices.WaitJob(ctx, l.id, 1)
	if err != nil {
		return err
	}
	well()
	l.send("job", job)
	l.offset = max(l.offset, job.LogBytes-logTail, 0)
	if job, err = l.devices.CopyJobLogFrom(ctx, l.id, l.offset, true, l); err == nil {
		l.send("job", job)
	}
	return err
}

func (l *jobLog) Write(data []byte) (int, error) {
	piece := logPiece{l.offset, data}
	l.offset += int64(len(data))
	l.sendAt(l.offset, "log", piece)
	return len(data), nil
}
