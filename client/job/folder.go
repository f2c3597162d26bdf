package job

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"cortex/lib/home"
	"cortex/lib/wire"
)

// A folder is all that there is of one job.
type folder string

// The files of a folder. The wrapper makes the records before the command starts, under another
// name, and they appear by a rename, so that a disk that fills up later cannot keep them out.
const (
	lockFile = "lock" // held for as long as the wrapper lives
	logFile  = "log"
	lostFile = "lost" // its time is when the job was first seen without a wrapper

	startRecord = "start"
	endRecord   = "end"
	killRecord  = "kill" // the client's request

	reserved = ".reserved"
	// recordRoom is how much longer a record may become than what was reserved for it.
	recordRoom = 256
)

type start struct {
	PID     int       `json:"pid"`
	Command string    `json:"command"`
	Dir     string    `json:"cwd"`
	Time    time.Time `json:"time"`
}

type end struct {
	Status  int       `json:"status"`
	Killed  bool      `json:"killed"`
	Dropped int64     `json:"droppedBytes"`
	Time    time.Time `json:"time"`
}

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// reserve takes the room for a record like draft.
func (f folder) reserve(name string, draft any) error {
	text, err := json.Marshal(draft)
	if err != nil {
		return err
	}
	return overwrite(f.path(name+reserved), bytes.Repeat([]byte(" "), len(text)+recordRoom))
}

// publish fills in a reserved record, and makes it appear.
func (f folder) publish(name string, record any) error {
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	if err := overwrite(f.path(name+reserved), text); err != nil {
		return err
	}
	defer home.SyncDir(string(f))
	return os.Rename(f.path(name+reserved), f.path(name))
}

// overwrite does not truncate, which would give up the file's room.
func overwrite(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Sync(), file.Close())
}

func (f folder) read(name string, record any) error {
	text, err := os.ReadFile(f.path(name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, record); err != nil {
		return &fs.PathError{Op: "read", Path: f.path(name), Err: err}
	}
	return nil
}

func (f folder) has(name string) bool {
	_, err := os.Stat(f.path(name))
	return err == nil
}

func (f folder) askToKill() error {
	err := os.Rename(f.path(killRecord+reserved), f.path(killRecord))
	if errors.Is(err, fs.ErrNotExist) {
		return nil // asked already, or there is no such job
	}
	return err
}

// hasWrapper takes a shared lock, so that those who ask do not mistake each other for the wrapper.
func (f folder) hasWrapper() (bool, error) {
	lock := flock.New(f.path(lockFile), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free, errors.Join(err, lock.Unlock())
}

// job looks at the lock, then the end, then the log. In another order a job that is just ending
// could seem lost, or its log short.
func (f folder) job() (wire.Job, error) {
	var began start
	if err := f.read(startRecord, &began); err != nil {
		return wire.Job{}, err
	}
	job := wire.Job{PID: began.PID, Command: began.Command, Dir: began.Dir, StartedAt: began.Time, LogFile: f.path(logFile)}
	wrapped, err := f.hasWrapper()
	if err != nil {
		return job, err
	}
	var ended end
	switch err := f.read(endRecord, &ended); {
	case err == nil:
		job.State, job.ExitCode, job.EndedAt, job.DroppedBytes = wire.JobExited, &ended.Status, ended.Time, ended.Dropped
		if ended.Killed {
			job.State = wire.JobKilled
		}
	case !errors.Is(err, fs.ErrNotExist):
		return job, err
	case wrapped:
		job.State = wire.JobRunning
	default:
		job.State = wire.JobLost
	}
	if info, err := os.Stat(job.LogFile); err == nil {
		job.LogBytes = info.Size()
	}
	return job, nil
}

// overFor returns how long the job has been over, or 0 in doubt. Nobody knows when a lost job
// ended, so it counts from the first time that this is asked.
func (f folder) overFor() time.Duration {
	if wrapped, err := f.hasWrapper(); wrapped || err != nil {
		return 0
	}
	for _, name := range []string{endRecord, lostFile} {
		if info, err := os.Stat(f.path(name)); err == nil {
			return time.Since(info.ModTime())
		}
	}
	_ = os.WriteFile(f.path(lostFile), nil, 0o600) // or else the next time
	return 0
}
