package shell

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A tree is a process with all its descendants, in a job object.
type tree struct {
	mu  sync.Mutex
	job windows.Handle // 0 once released
}

// The documented way to resume needs the thread's handle, which os/exec closes.
var ntResumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

// start keeps cmd suspended until it is inside, so no child of its is ever outside. A tied tree is
// killed if this process ends before release.
func (t *tree) start(cmd *exec.Cmd, tied bool) (err error) {
	if t.job, err = windows.CreateJobObject(nil, nil); err != nil {
		return fmt.Errorf("create a job object: %w", err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW | windows.CREATE_SUSPENDED}
	if err = t.tie(tied); err == nil {
		err = cmd.Start()
	}
	if err == nil {
		gone := cmd.Process.WithHandle(func(process uintptr) { err = t.enter(process) })
		if err = errors.Join(gone, err); err != nil {
			_, _ = cmd.Process.Kill(), cmd.Wait() // it has run nothing
		}
	}
	if err != nil {
		t.release()
	}
	return err
}

func (t *tree) enter(process uintptr) error {
	if err := windows.AssignProcessToJobObject(t.job, windows.Handle(process)); err != nil {
		return fmt.Errorf("enter a job object: %w", err)
	}
	if status, _, _ := ntResumeProcess.Call(process); windows.NTStatus(status) != windows.STATUS_SUCCESS {
		return fmt.Errorf("resume: %w", windows.NTStatus(status))
	}
	return nil
}

func (t *tree) tie(tied bool) error {
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	if tied {
		limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	}
	// The call takes a bare address, so the value must stay where it is.
	var pinner runtime.Pinner
	pinner.Pin(limits)
	defer pinner.Unpin()
	_, err := windows.SetInformationJobObject(t.job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(limits)), uint32(unsafe.Sizeof(*limits)))
	return err
}

func (t *tree) kill() {
	const asSIGKILL = 128 + 9
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.job != 0 {
		_ = windows.TerminateJobObject(t.job, asSIGKILL)
	}
}

// release lets whatever still runs go its own way.
func (t *tree) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, _ = t.tie(false), windows.CloseHandle(t.job) // neither fails on a handle of our own
	t.job = 0
}
