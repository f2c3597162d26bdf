package launcher

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"cortex/lib/home"
)

// BindOnDemand takes the TCP port of a daemon that has no other socket, and that Start then starts
// at the first connection. It returns the address that was bound.
func (h *Hub) BindOnDemand(daemon, addr string) (net.Addr, error) {
	l, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	if err := h.keep(daemon, l, l.(*net.TCPListener).File); err != nil {
		return nil, err
	}
	h.onDemand = append(h.onDemand, daemon)

	// The lock tells this file from one that a crash has left.
	lock := addrLock(h.home, daemon)
	h.undo = append(h.undo, func() { _, _ = os.Remove(lock.Path()), lock.Close() })
	return l.Addr(), errors.Join(os.WriteFile(lock.Path(), []byte(l.Addr().String()), 0o600), lock.Lock())
}

// Addr returns the address that a running launcher has bound on demand for a daemon, or "".
func Addr(dir home.Dir, daemon string) string {
	lock := addrLock(dir, daemon)
	defer func() { _ = lock.Close() }()
	if stale, err := lock.TryRLock(); stale || err != nil {
		return ""
	}
	addr, _ := os.ReadFile(lock.Path()) // it is gone if the launcher has just stopped
	return string(addr)
}

func addrLock(dir home.Dir, daemon string) *flock.Flock {
	return flock.New(dir.Path("run", daemon+".addr"), flock.SetFlag(os.O_RDONLY))
}

// awaitCaller returns once a connection is queued on a listening socket, and leaves it there.
func awaitCaller(ctx context.Context, socket *os.File) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.SetReadDeadline(time.Now()) })()
	return raw.Read(func(fd uintptr) bool {
		queued, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return queued > 0 || err != nil
	})
}
