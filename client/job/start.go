package job

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"cortex/client/shell"
	"cortex/lib/home"
	"cortex/lib/run"
	"cortex/lib/wire"
)

// Subcommand is the argument that must make this binary call Wrap, with the argument after it.
const Subcommand = "job"

// An order is what the wrapper reads on stdin. If stdin ends before the command has begun, it never does.
type order struct {
	Command, Dir, Init string
	Wake               *wire.JobWake
}

// A report is the wrapper's answer on stdout. After an error the job's folder is of no use.
type report struct{ Error string }

// Start returns once the command has begun, after the login profile. Until then ctx can prevent that.
func (s Store) Start(ctx context.Context, settings shell.Settings, p wire.JobStartParams) (wire.Job, error) {
	id := s.newID()
	if p.Wake != nil {
		id = p.Wake.Job
	}
	f, err := s.create(id)
	if err != nil {
		return wire.Job{}, notRun(err)
	}
	answer, err := launch(ctx, f, order{Command: p.Command, Dir: settings.Resolve(p.Dir), Init: settings.Init, Wake: p.Wake})
	if answer.Error != "" {
		return wire.Job{}, errors.Join(errors.New(answer.Error), os.RemoveAll(string(f)))
	}
	if err != nil && !f.has(startRecord) {
		return wire.Job{}, &run.Error{Code: wire.CodeUnknown, Message: "outcome unknown: the job's wrapper died as it started the command"}
	}
	return s.get(id)
}

func notRun(cause error) error { return fmt.Errorf("not run: cannot track the job: %w", cause) }

func (s Store) newID() wire.JobID {
	key := make([]byte, 4)
	_, _ = rand.Read(key) // never fails
	return wire.NewJobID(s.device, hex.EncodeToString(key))
}

func (s Store) create(id wire.JobID) (folder, error) {
	f, err := s.folder(id)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return "", err
	}
	defer home.SyncDir(s.dir)
	return f, os.Mkdir(string(f), 0o700)
}

// launch starts a wrapper. The error is for one that ended without a report.
func launch(ctx context.Context, f folder, o order) (answer report, err error) {
	wrapper := exec.Command(ownBinary, Subcommand, string(f))
	wrapper.Args[0], wrapper.SysProcAttr = "cortex-client", detached()
	wrapper.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, wire.TokenVariable+"=") })
	stdin, err := wrapper.StdinPipe()
	var stdout io.Reader
	if err == nil {
		stdout, err = wrapper.StdoutPipe()
	}
	if err == nil {
		err = wrapper.Start()
	}
	if err != nil {
		return report{Error: notRun(err).Error()}, nil
	}
	defer func() {
		_ = stdin.Close()
		go func() { _ = wrapper.Wait() }() // only so that it leaves no zombie
	}()
	_ = json.NewEncoder(stdin).Encode(o) // a dead wrapper shows below
	defer context.AfterFunc(ctx, func() { _ = stdin.Close() })()
	err = json.NewDecoder(stdout).Decode(&answer)
	return answer, err
}

// ownBinary names the running program, on Linux even after an update has replaced or deleted its file.
var ownBinary = func() string {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe"
	}
	path, _ := os.Executable() // starting it reports a failure
	return path
}()
