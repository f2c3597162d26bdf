package cortextest

import (
	"net"
	"sync"
	"sync/atomic"
)

// A Relay is a TCP link that a test can break.
type Relay struct {
	Addr string

	mu    sync.Mutex
	links map[*relayed]struct{}
}

type relayed struct {
	near, far net.Conn
	stalled   atomic.Bool
}

// NewRelay forwards its connections to target.
func NewRelay(t T, target string) *Relay {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	r := &Relay{Addr: l.Addr().String(), links: map[*relayed]struct{}{}}
	t.Cleanup(func() {
		_ = l.Close()
		r.Cut()
	})
	go func() {
		for {
			near, err := l.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				_ = near.Close()
				continue
			}
			link := &relayed{near: near, far: far}
			r.mu.Lock()
			r.links[link] = struct{}{}
			r.mu.Unlock()
			go link.forward(near, far)
			go link.forward(far, near)
		}
	}()
	return r
}

func (l *relayed) forward(dst, src net.Conn) {
	for buffer := make([]byte, 64<<10); ; {
		n, err := src.Read(buffer)
		if l.stalled.Load() {
			return
		}
		if _, failed := dst.Write(buffer[:n]); err != nil || failed != nil {
			l.close()
			return
		}
	}
}

func (l *relayed) close() { _, _ = l.near.Close(), l.far.Close() }

// Cut closes the present connections. What was on its way is lost.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for link := range r.links {
		link.close()
	}
	clear(r.links)
}

// Stall stops forwarding on the present connections, and tells neither end. New ones work.
func (r *Relay) Stall() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for link := range r.links {
		link.stalled.Store(true)
	}
}

// CutNear stalls the present connections, and closes only the end that dialled. The other is left half open.
func (r *Relay) CutNear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for link := range r.links {
		link.stalled.Store(true)
		_ = link.near.Close()
	}
}
