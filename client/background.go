package client

import (
	"context"
	"fmt"
	"time"

	"cortex/client/job"
	"cortex/lib/run"
	"cortex/lib/wire"
)

// jobActionLimit is for an action's own work, which a dead network mount can hold up.
const jobActionLimit = wire.FileActionTimeout

func (c *client) jobs() job.Store { return job.NewStore(c.home, c.Name) }

func (c *client) jobActions() map[string]run.Handler {
	jobs := c.jobs()
	return map[string]run.Handler{
		wire.ActionJobStart: within(jobActionLimit, plain(c.startJob)),
		wire.ActionJobList:  within(jobActionLimit, plain(jobs.List)),
		wire.ActionJobKill:  within(jobActionLimit, plain(jobs.Kill)),
		wire.ActionJobWait:  within(wire.MaxJobWait+jobActionLimit, c.changing(plain(jobs.Wait))),
		// Its reader sets the pace, so only its wait for more is limited.
		wire.ActionJobLog: run.With(func(ctx context.Context, r *run.Request, p wire.JobLogParams) (wire.JobLogResult, error) {
			return jobs.Log(ctx, p, r.Stdout)
		}),
	}
}

func (c *client) startJob(ctx context.Context, p wire.JobStartParams) (wire.Job, error) {
	if p.Command == "" {
		return wire.Job{}, errNoCommand
	}
	defer c.shells.Refresh()
	return c.jobs().Start(ctx, c.shells.Settings(), p)
}

// background is the bash action's way to start a job. Callers parse the first line.
func (c *client) background(ctx context.Context, p wire.BashParams) (*wire.BashResult, error) {
	started, err := c.startJob(ctx, wire.JobStartParams{Command: p.Command, Wake: p.Wake})
	if err != nil {
		return nil, err
	}
	return &wire.BashResult{
		Stdout: fmt.Sprintf("Background process started with PID %d\nJob id: %s\nLog: %s", started.PID, started.ID, started.LogFile),
		JobID:  started.ID,
	}, nil
}

// within answers for an action after limit, even if it is stuck.
func within(limit time.Duration, action run.Handler) run.Handler {
	return func(ctx context.Context, r *run.Request) (any, error) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		late := &run.Error{Code: wire.CodeTimeout, Message: fmt.Sprintf("timed out after %gs", limit.Seconds())}
		defer time.AfterFunc(limit, func() { cancel(late) }).Stop()
		result, _, err := run.Perform(ctx, action, r)
		return result, err
	}
}
