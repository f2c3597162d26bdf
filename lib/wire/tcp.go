package wire

import (
	"net"
	"sync"
)

// Tune prepares a TCP connection to carry a Link, with or without TLS in between.
func Tune(conn net.Conn) net.Conn {
	keepQueueShort(conn)
	return &batcher{Conn: conn}
}

// A batcher can gather writes. TLS makes five records of a full frame, and a system call of each.
type batcher struct {
	net.Conn

	mu    sync.Mutex
	batch *[]byte // nil unless it is gathering
}

var batches = sync.Pool{New: func() any { return new(make([]byte, 0, MaxFrame+1024)) }}

func (b *batcher) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.batch == nil {
		return b.Conn.Write(p)
	}
	*b.batch = append(*b.batch, p...)
	return len(p), nil
}

// gather sends all that write writes in one piece.
func (b *batcher) gather(write func() error) error {
	batch := batches.Get().(*[]byte)
	defer batches.Put(batch)
	b.mu.Lock()
	*batch, b.batch = (*batch)[:0], batch
	b.mu.Unlock()
	err := write()

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.batch = nil; err == nil {
		_, err = b.Conn.Write(*batch)
	}
	return err
}

// transport returns the connection below any TLS.
func transport(conn net.Conn) net.Conn {
	if layered, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return layered.NetConn()
	}
	return conn
}
