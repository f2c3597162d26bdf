package sshd

import (
	"slices"
	"syscall"

	"github.com/shirou/gopsutil/v4/process"

	"cortex/lib/cortextest"
)

// mark is in the environment of every login, which finds those that have detached themselves.
func (s *Server) mark() string { return "SSHD_RIG=" + s.dir }

// Disconnect kills the server's end of every connection. It keeps listening, and commands run on.
func (s *Server) Disconnect() {
	for _, p := range s.descendants() {
		if !s.marked(p) {
			_ = p.Kill() // it may have ended
		}
	}
}

// killAll ends the server and all that was started through it.
func (s *Server) killAll() {
	// Stopped, it accepts nothing more and remains the parent by which its connections are found.
	_ = syscall.Kill(s.pid, syscall.SIGSTOP)
	cortextest.Eventually(s.t, "sshd's sessions have ended", func() bool {
		left := append(s.descendants(), slices.DeleteFunc(s.processes(), func(p *process.Process) bool { return !s.marked(p) })...)
		left = slices.DeleteFunc(left, func(p *process.Process) bool { return !cortextest.Alive(int(p.Pid)) })
		for _, p := range left {
			_ = p.Kill() // it may have ended
		}
		return len(left) == 0
	})
	_ = syscall.Kill(s.pid, syscall.SIGKILL)
}

func (s *Server) marked(p *process.Process) bool {
	env, _ := p.Environ() // unreadable if it has ended or is another user's
	return slices.Contains(env, s.mark())
}

func (s *Server) descendants() []*process.Process {
	children := map[int32][]*process.Process{}
	for _, p := range s.processes() {
		if parent, err := p.Ppid(); err == nil {
			children[parent] = append(children[parent], p)
		}
	}
	found := children[int32(s.pid)]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].Pid]...)
	}
	return found
}

func (s *Server) processes() []*process.Process {
	all, err := process.Processes()
	check(s.t, err)
	return all
}
