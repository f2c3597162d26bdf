package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"cortex/client/shell"
	"cortex/lib/wire"
)

// maxCommandShown bounds the part of a command that is kept for lists.
const maxCommandShown = 4 << 10

// A wrapper is the parent of one job's shell.
type wrapper struct {
	folder  folder
	lock    *flock.Flock
	file    *os.File
	log     *logWriter
	process *shell.Process
}

// Wrap is the whole life of the process that Store.Start launches for the job in dir.
func Wrap(dir string, stdin io.Reader, stdout io.Writer) error {
	var o order
	if err := json.NewDecoder(stdin).Decode(&o); err != nil {
		return fmt.Errorf("read the job to run: %w", err)
	}
	// Only the job's end ends its wrapper. The job would inherit an ignored signal, but not a caught one.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE)
	wanted, giveUp := context.WithCancel(context.Background())
	go func() {
		defer giveUp()
		_, _ = io.Copy(io.Discard, stdin)
	}()

	w := &wrapper{folder: folder(dir)}
	w.lock = flock.New(w.folder.path(lockFile), flock.SetFlag(os.O_CREATE|os.O_RDWR)) // NFS locks only a writable file
	if err := w.begin(wanted, o); err != nil {
		w.close() // Windows and NFS cannot delete the folder while its files are open
		return errors.Join(err, json.NewEncoder(stdout).Encode(report{Error: err.Error()}))
	}
	defer w.close()
	_ = json.NewEncoder(stdout).Encode(report{}) // the job goes on without a client
	err := w.record(w.watch())
	if err == nil && o.Wake != nil {
		err = w.folder.signal(*o.Wake) // if this fails, the hub learns of the end through Endings
	}
	w.process.WaitForLate() // a child left in the background would die of writing to a closed pipe
	return err
}

func (w *wrapper) close() { _, _ = w.file.Close(), w.lock.Unlock() }

// begin starts the command, if wanted lasts until the profile has run.
func (w *wrapper) begin(wanted context.Context, o order) (err error) {
	began := start{Command: wire.Shorten(o.Command, maxCommandShown), Dir: o.Dir}
	if err := w.prepare(began); err != nil {
		return notRun(err)
	}
	var shells shell.Pool
	shells.Configure(shell.Settings{Init: o.Init})
	life, kill := context.WithCancel(context.Background())
	keep := context.AfterFunc(wanted, kill)
	// One pipe keeps stdout and stderr in order. The prefix adds no line, so errors count the command's own.
	w.process, err = shells.Start(life, shell.Command{Script: "exec 2>&1; " + o.Command, Dir: o.Dir, Stdout: w.log, Stderr: w.log, Late: w.log})
	keep()
	if errors.Is(err, context.Canceled) {
		return errors.New("not run: the login profile did not finish in time")
	} else if err != nil {
		return err
	}
	began.PID, began.Time = w.process.PID(), time.Now()
	if err := w.folder.publish(startRecord, began); err != nil {
		w.process.Control(wire.Control{Signal: "KILL"})
		return fmt.Errorf("the command began, but was killed, as it cannot be tracked: %w", err)
	}
	return nil
}

// prepare takes all that the job will need of the disk, bar the room for its output.
func (w *wrapper) prepare(draft start) (err error) {
	if err := w.lock.Lock(); err != nil {
		return fmt.Errorf("lock %s: %w", w.lock, err)
	}
	for name, record := range map[string]any{startRecord: draft, endRecord: end{}, killRecord: nil} {
		if err := w.folder.reserve(name, record); err != nil {
			return err
		}
	}
	if w.file, err = os.OpenFile(w.folder.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return err
	}
	w.log = &logWriter{file: w.file}
	return nil
}

// watch returns when the shell has ended and its output is in the log.
func (w *wrapper) watch() (ended end) {
	exited := make(chan int, 1)
	go func() {
		status, _ := w.process.Wait()
		exited <- status
	}()
	for tick := time.Tick(pollEvery); ; {
		select {
		case <-tick:
			if !ended.Killed && w.folder.has(killRecord) {
				ended.Killed = true
				terminate(w.process)
			}
		case ended.Status = <-exited:
			// Whoever kills the PID means the job, and a shell does not pass signals on.
			if !ended.Killed && wasKilled(ended.Status) {
				terminate(w.process)
			}
			ended.Dropped, ended.Time = w.log.droppedBytes(), time.Now()
			return ended
		}
	}
}

// record keeps trying, as a full disk that copies on write refuses even reserved room.
func (w *wrapper) record(ended end) error {
	_ = w.file.Sync() // the status matters more
	for {
		if err := w.folder.publish(endRecord, ended); err == nil || errors.Is(err, fs.ErrNotExist) {
			return err
		}
		time.Sleep(time.Second)
	}
}
