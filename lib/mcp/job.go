package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cortex/lib/api"
	"cortex/lib/wire"
)

const (
	defaultTail = 100
	// tailAfterWait is enough to show why a job ended, without another call.
	tailAfterWait = 20
	// jobPatience is how long past its own wait a call keeps trying to reach a job's device.
	jobPatience = 40 * time.Second
)

type jobInput struct {
	Action  string     `json:"action"`
	ID      wire.JobID `json:"id"`
	Device  string     `json:"device"`
	Tail    int        `json:"tail"`
	Offset  *int64     `json:"offset"`
	Seconds int64      `json:"timeout"`
}

func (s *server) addJobTool() {
	tail, timeout := count("logs, wait: the last lines to return (default 100, and 20 for wait)"), count("wait: seconds to wait (default 120)")
	tail.Minimum, timeout.Minimum, timeout.Maximum = new(1.0), new(1.0), new(wire.MaxJobWait.Seconds())
	addTool(s, &sdk.Tool{
		Name: "remote_job",
		Description: "Work with the jobs that remote_bash starts with run_in_background. list: the jobs of all devices, newest first. " +
			"logs: a job's state and output. wait: the same, once it has ended or the timeout has passed; the job is not disturbed. " +
			"kill: end its process group. Jobs outlive restarts of Cortex, and are kept for 7 days after their end.",
		Annotations: destructive("List, read, wait for or kill background jobs"),
		InputSchema: object(properties{
			"action":  &jsonschema.Schema{Type: "string", Enum: []any{"list", "logs", "wait", "kill"}},
			"id":      text("The job's id, such as trainer:5f0c9a1e; required for all but list"),
			"device":  text("list: only this device's jobs"),
			"tail":    tail,
			"offset":  count("logs, wait: read on from this byte, in place of tail. list: jobs to skip"),
			"timeout": timeout,
		}, "action"),
	}, s.job)
}

func (s *server) job(ctx context.Context, call *sdk.CallToolRequest, in jobInput) (*sdk.CallToolResult, error) {
	if in.Action == "list" {
		return s.listJobs(ctx, in)
	}
	device, _, err := in.ID.Split()
	switch {
	case err != nil:
		return nil, fmt.Errorf("id: %w", err)
	case in.Device != "" && in.Device != device:
		return nil, fmt.Errorf("job %s is not on %s", in.ID, in.Device)
	case in.Tail != 0 && in.Offset != nil:
		return nil, errors.New("give tail or offset, not both")
	}
	var wait time.Duration
	if in.Action == "wait" {
		wait, in.Tail = cmp.Or(time.Duration(in.Seconds)*time.Second, wire.DefaultBashTimeout), cmp.Or(in.Tail, tailAfterWait)
	}
	waiting, stopReports := watchWaits(ctx, call, device)
	defer stopReports()
	jobs := s.caller()
	jobs.Waiting = waiting
	var job wire.Job // as it is reported
	if in.Action != "logs" {
		done := s.watchJob(ctx, in.ID)
		defer func() { done(job) }()
	}
	ctx, cancel := context.WithTimeout(ctx, wait+jobPatience)
	defer cancel()

	switch in.Action {
	case "kill":
		job, err = jobs.KillJob(ctx, in.ID)
		return textResult(describeJob(job)), err
	case "wait":
		if _, err := jobs.WaitJob(ctx, in.ID, wait); err != nil {
			return nil, err
		}
	}
	log, job, err := readLog(ctx, jobs, in)
	result := textResult(describeJob(job) + "\n" + log)
	failed := job.State == wire.JobLost || job.ExitCode != nil && *job.ExitCode != 0
	result.IsError = in.Action == "wait" && failed
	return result, err
}

func (s *server) listJobs(ctx context.Context, in jobInput) (*sdk.CallToolResult, error) {
	devices := []api.Device{{Name: in.Device}}
	if in.Device == "" {
		var err error
		if devices, err = s.gateway.Devices(ctx); err != nil {
			return nil, err
		}
	}
	jobs, unasked := s.caller().ListJobs(ctx, devices)
	if in.Device != "" && len(unasked) > 0 {
		return nil, unasked[0]
	}
	skip := int(min(*cmp.Or(in.Offset, new(int64)), int64(len(jobs))))
	var lines []string
	for _, job := range slices.Backward(jobs[:len(jobs)-skip]) {
		lines = append(lines, describeJob(job))
	}
	list := cmp.Or(page(strings.Join(lines, "\n"), skip, maxListChars), "No jobs found")
	if len(unasked) > 0 {
		list += "\n" + wire.Shorten(errors.Join(unasked...).Error(), noteRoom)
	}
	return textResult(list), nil
}

func describeJob(job wire.Job) string {
	text := fmt.Sprintf("%s: %s, PID %d, started %s", job.ID, job.Outcome(), job.PID, job.StartedAt.Format(time.RFC3339))
	if !job.EndedAt.IsZero() {
		text += fmt.Sprintf(", took %v", job.EndedAt.Sub(job.StartedAt).Round(time.Second))
	}
	if job.State == wire.JobLost {
		text += ", outcome unknown as its wrapper died"
	}
	if job.DroppedBytes > 0 {
		text += fmt.Sprintf(", %d bytes of output could not be logged", job.DroppedBytes)
	}
	return fmt.Sprintf("%s: %q", text, wire.Shorten(job.Command, 200))
}

// readLog returns the part of a log that a call asks for, with the offset to go on from.
func readLog(ctx context.Context, jobs api.Caller, in jobInput) (string, wire.Job, error) {
	piece, result, err := jobs.ReadJobLog(ctx, in.ID, *cmp.Or(in.Offset, new(int64(-maxStreamChars))), maxStreamChars)
	if err != nil {
		return "", wire.Job{}, err
	}
	job, end := result.Job, result.Offset+int64(len(piece))
	if end < job.LogBytes || job.State == wire.JobRunning {
		piece = wholeCharacters(piece)
		end = result.Offset + int64(len(piece))
	}
	if in.Offset == nil {
		piece = lastLines(piece, cmp.Or(in.Tail, defaultTail))
	}
	note := fmt.Sprintf("[bytes %d to %d of %d in %s", end-int64(len(piece)), end, job.LogBytes, job.LogFile)
	if end < job.LogBytes || job.State == wire.JobRunning {
		note += fmt.Sprintf("; continue with offset=%d", end)
	}
	return withLine(strings.ToValidUTF8(string(piece), "\uFFFD"), note+"]"), job, nil
}

// wholeCharacters leaves a character that was cut in two to the next piece.
func wholeCharacters(piece []byte) []byte {
	for i := len(piece) - 1; i >= max(len(piece)-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(piece[i]) && !utf8.FullRune(piece[i:]) {
			return piece[:i]
		}
	}
	return piece
}

func lastLines(text []byte, n int) []byte {
	lines := slices.Collect(bytes.Lines(text))
	return bytes.Join(lines[max(len(lines)-n, 0):], nil)
}
