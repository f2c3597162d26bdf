package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"cortex/client/shell"
	"cortex/lib/run"
	"cortex/lib/wire"
)

// The characters kept of a bash action's output.
const (
	maxStdout = 200_000
	maxStderr = 50_000
)

// statusNoShell is what a shell itself gives for a missing program.
const statusNoShell = 127

var errNoCommand = errors.New("command is required")

// bash runs a command with no input, and collects its output.
func (c *client) bash(ctx context.Context, r *run.Request, p wire.BashParams) (*wire.BashResult, error) {
	if p.Command == "" {
		return nil, errNoCommand
	}
	if p.Background {
		return c.background(ctx, p.Command)
	}
	stdout, stderr := c.newCapture(maxStdout, p.MaxOutput), c.newCapture(maxStderr, p.MaxOutput)
	result := new(wire.BashResult)
	process, err := c.shells.Start(ctx, shell.Command{Script: p.Command, Stdout: stdout, Stderr: stderr})
	var why string // it ended, if not by itself
	switch {
	case errors.Is(err, shell.ErrNoShell):
		result.ExitCode, why = statusNoShell, err.Error()
	case errors.Is(err, context.DeadlineExceeded):
		result.ExitCode, why = wire.StatusTimeout, timedOut(p)+", before the login profile had finished"
	case err != nil:
		return nil, err
	default:
		var killed bool
		if result.ExitCode, killed = process.Wait(); killed && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			result.ExitCode, why = wire.StatusTimeout, timedOut(p)
		} else if killed {
			why = "Command " + context.Cause(ctx).Error()
		}
	}
	result.Stdout, result.StdoutFile = stdout.finish()
	result.Stderr, result.StderrFile = stderr.finish()
	if why != "" && result.Stderr != "" && !strings.HasSuffix(result.Stderr, "\n") {
		result.Stderr += "\n"
	}
	result.Stderr += why
	r.Status = &result.ExitCode
	return result, nil
}

func timedOut(p wire.BashParams) string {
	return fmt.Sprintf("Command timed out after %gs", p.Timeout().Seconds())
}

// exec runs a command on the run's streams.
func (c *client) exec(ctx context.Context, r *run.Request, p wire.ExecParams) (*wire.ExecResult, error) {
	if p.Command == "" {
		return nil, errNoCommand
	}
	process, err := c.shells.Start(ctx, shell.Command{
		Script: p.Command, Dir: p.Dir, Terminal: p.Terminal,
		Stdin: r.Stdin, Stdout: r.Stdout, Stderr: r.Stderr, Exited: r.Spill,
	})
	if err != nil {
		return nil, err
	}
	go func() {
		for events := json.NewDecoder(r.Control); ; {
			var event wire.Control
			if events.Decode(&event) != nil {
				return // the run has ended
			}
			process.Control(event)
		}
	}()
	status, killed := process.Wait()
	result := &wire.ExecResult{ExitCode: status}
	r.Status = &result.ExitCode
	if killed && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		result.ExitCode, result.TimedOut = wire.StatusTimeout, true
	} else if killed {
		return nil, context.Cause(ctx)
	}
	return result, nil
}
