package update

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// parentDeathSignal is the first thread's, on which packages are initialised. No other inherits it.
var parentDeathSignal = func() (sig int32) {
	_, _, _ = unix.Syscall(unix.SYS_PRCTL, unix.PR_GET_PDEATHSIG, uintptr(unsafe.Pointer(&sig)), 0)
	return sig
}()

// keepParentDeathSignal gives it to the thread that is about to exec, so that a client which a hub
// started as its child still ends with that hub.
func keepParentDeathSignal() (undo func()) {
	runtime.LockOSThread()
	_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(parentDeathSignal), 0, 0, 0)
	return runtime.UnlockOSThread
}
