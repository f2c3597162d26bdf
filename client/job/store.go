// Package job runs commands that outlive the client. Each has a wrapper process and a folder, and
// the client knows a job only by that folder, so it can be killed or replaced at any moment.
package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cortex/lib/home"
	"cortex/lib/wire"
)

const (
	// keepFor is how long a job is remembered after its end.
	keepFor = 7 * 24 * time.Hour
	// pollEvery is how soon one process notices what the other did to a folder.
	pollEvery = 100 * time.Millisecond
)

// A Store is the jobs of one device.
type Store struct{ dir, device string }

// NewStore keeps each device's jobs apart, as several machines may share a home.
func NewStore(dir home.Dir, device string) Store {
	return Store{dir: dir.Data("jobs", device), device: device}
}

// folder is the only way from an id to a path.
func (s Store) folder(id wire.JobID) (folder, error) {
	device, key, err := id.Split()
	if err != nil {
		return "", err
	}
	if device != s.device {
		return "", fmt.Errorf("job %s is not on %s", id, s.device)
	}
	return folder(filepath.Join(s.dir, key)), nil
}

// folders returns those that are named like a job's, whether or not it has started.
func (s Store) folders() (map[wire.JobID]folder, error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	found := map[wire.JobID]folder{}
	for _, entry := range entries {
		id := wire.NewJobID(s.device, entry.Name())
		if f, err := s.folder(id); err == nil && entry.IsDir() {
			found[id] = f
		}
	}
	return found, nil
}

var errNoJob = errors.New("no such job")

// get returns a job as it stands. Once that has ended, its LogBytes covers all that its shell wrote.
func (s Store) get(id wire.JobID) (wire.Job, error) {
	f, err := s.folder(id)
	if err != nil {
		return wire.Job{}, err
	}
	job, err := f.job()
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %s; a job is forgotten %d days after its end", errNoJob, id, keepFor/(24*time.Hour))
	}
	job.ID, job.Device = id, s.device
	return job, err
}

// List returns every job, oldest first.
func (s Store) List(context.Context, struct{}) (wire.JobList, error) {
	folders, err := s.folders()
	if err != nil {
		return wire.JobList{}, err
	}
	jobs := []wire.Job{}
	for id := range folders {
		if job, err := s.get(id); err == nil {
			jobs = append(jobs, job)
		} else if !errors.Is(err, errNoJob) {
			return wire.JobList{}, err
		}
	}
	slices.SortFunc(jobs, func(a, b wire.Job) int { return cmp.Or(a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.ID, b.ID)) })
	return wire.JobList{Jobs: jobs}, nil
}

// Wait returns the job once it has ended, or still running once the wait is over.
func (s Store) Wait(ctx context.Context, p wire.JobParams) (wire.Job, error) {
	for giveUp := time.Now().Add(p.Wait()); ; {
		job, err := s.get(p.ID)
		if err != nil || job.State != wire.JobRunning || !time.Now().Before(giveUp) {
			return job, err
		}
		if err := pause(ctx); err != nil {
			return job, err
		}
	}
}

func pause(ctx context.Context) error {
	select {
	case <-time.After(pollEvery):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Kill ends a job, if it is running, and waits for that. It only asks: the wrapper sends the
// signals, as nobody else can know that the job's PID is still the job's.
func (s Store) Kill(ctx context.Context, p wire.JobParams) (wire.Job, error) {
	f, err := s.folder(p.ID)
	if err != nil {
		return wire.Job{}, err
	}
	if err := f.askToKill(); err != nil {
		return wire.Job{}, err
	}
	job, err := s.Wait(ctx, wire.JobParams{ID: p.ID, WaitMs: wire.MaxJobWait.Milliseconds()})
	if err == nil && job.State == wire.JobLost {
		err = fmt.Errorf("job %s is lost, so nothing was signalled: its PID, %d, may be another process's by now", job.ID, job.PID)
	}
	return job, err
}

// Prune deletes the jobs that have been over for long enough.
func (s Store) Prune() error {
	folders, err := s.folders()
	for _, f := range folders {
		if f.overFor() > keepFor {
			err = errors.Join(err, os.RemoveAll(string(f)))
		}
	}
	return err
}
