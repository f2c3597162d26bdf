package wire

import (
	"errors"
	"io"
	"time"

	"github.com/gorilla/websocket"
)

// A DialBack is a socket of the base protocol whose binary messages are one stream of bytes.
type DialBack struct {
	*websocket.Conn
	// Idle is how long Read and Write wait; 0 is for ever.
	Idle    time.Duration
	message io.Reader
}

func (d *DialBack) deadline() time.Time {
	if d.Idle == 0 {
		return time.Time{}
	}
	return time.Now().Add(d.Idle)
}

// Read ends with io.EOF if the peer closed in good order, with or without a code.
func (d *DialBack) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		_ = d.SetReadDeadline(d.deadline()) // a closed socket fails below
		if d.message == nil {
			_, d.message, err = d.NextReader()
		} else if n, err = d.message.Read(p); errors.Is(err, io.EOF) {
			d.message, err = nil, nil
		}
	}
	if websocket.IsCloseError(err, websocket.CloseNormalClosure, websocket.CloseNoStatusReceived) {
		err = io.EOF
	}
	return n, err
}

func (d *DialBack) Write(p []byte) (int, error) {
	_ = d.SetWriteDeadline(d.deadline())
	if err := d.WriteMessage(websocket.BinaryMessage, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// End says that the stream is whole if err is nil, or else why it is not.
func (d *DialBack) End(err error) {
	code, reason := websocket.CloseNormalClosure, "eof"
	if err != nil {
		code, reason = CloseStreamFailed, err.Error()
	}
	_ = d.WriteControl(websocket.CloseMessage, closeMessage(code, reason), time.Now().Add(time.Minute))
}
