//go:build unix

package shell

import "golang.org/x/sys/unix"

// SignalSession signals every process group in a session, and reports whether there was one. The
// leader's own is not enough: timeout(1) and shells with job control make others.
func SignalSession(leader int, sig unix.Signal) (found bool) {
	signalled := map[int]bool{leader: true}
	found = unix.Kill(-leader, sig) == nil
	for _, pid := range allProcesses() {
		if session, _ := unix.Getsid(pid); session != leader {
			continue
		}
		if group, err := unix.Getpgid(pid); err == nil && !signalled[group] {
			signalled[group] = true
			found = unix.Kill(-group, sig) == nil || found
		}
	}
	return found
}
