//go:build unix

package shell

import "golang.org/x/sys/unix"

// signalSession signals every process group in a session. The leader's own is not enough: timeout(1)
// and shells with job control make others.
func signalSession(leader int, sig unix.Signal) {
	signalled := map[int]bool{leader: true}
	_ = unix.Kill(-leader, sig)
	for _, pid := range allProcesses() {
		if session, _ := unix.Getsid(pid); session != leader {
			continue
		}
		if group, err := unix.Getpgid(pid); err == nil && !signalled[group] {
			signalled[group] = true
			_ = unix.Kill(-group, sig)
		}
	}
}
