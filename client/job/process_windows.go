package job

import (
	"syscall"

	"golang.org/x/sys/windows"

	"cortex/client/shell"
	"cortex/lib/wire"
)

func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}

// terminate ends the shell's job object at once: there is no gentler way without a console.
func terminate(p *shell.Process) { p.Control(wire.Control{Signal: "KILL"}) }

// wasKilled is false, as a status does not tell.
func wasKilled(int) bool { return false }
