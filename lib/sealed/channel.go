package sealed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"cortex/lib/wire"
)

// ErrTooLarge is the one failure of Send that leaves the channel open.
var ErrTooLarge = fmt.Errorf("the message is larger than %d MiB", MaxMessage>>20)

// A Channel carries the calls of one binding. Its keys are derived from that, so a frame cannot be
// moved to another. The first frame that is not the next one sent closes it.
type Channel struct {
	Binding wire.Binding

	socket *Socket
	number uint32
	ctx    context.Context
	cancel context.CancelCauseFunc
	ready  chan struct{} // closed once there are keys

	// Only the socket's reader uses these.
	opening *opening
	in      *stream
	handle  Handler

	sending sync.Mutex // keeps frames in the order of their counters
	out     *stream
}

func (s *Socket) newChannel(b wire.Binding) *Channel {
	c := &Channel{Binding: b, socket: s, ready: make(chan struct{})}
	c.ctx, c.cancel = context.WithCancelCause(s.ctx)
	return c
}

// Context ends with the channel. Its cause says why.
func (c *Channel) Context() context.Context { return c.ctx }

// Close closes the channel at both ends. The reason travels outside the seal.
func (c *Channel) Close(reason error) { c.cancel(reason) }

// Send seals and sends a step, unless ctx ends before the channel has opened.
func (c *Channel) Send(ctx context.Context, step wire.Step) error {
	message, err := json.Marshal(step)
	if err != nil {
		return err
	}
	if len(message) > MaxMessage {
		return ErrTooLarge
	}
	select {
	case <-c.ready:
	case <-c.ctx.Done():
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	if err = c.socket.link.Send(c.out.seal(header(kindData, c.number), message)); err != nil {
		c.Close(err)
	}
	return err
}

func (c *Channel) receive(kind byte, body []byte) {
	var err error
	switch {
	case c.ctx.Err() != nil:
	case kind == kindClose:
		err = errors.New(wire.Shorten(string(body), 200))
	case kind == kindAnswer && c.opening != nil:
		err = c.finish(body)
	case kind == kindData && c.in != nil:
		err = c.deliver(body)
	default:
		err = errOrder
	}
	if err != nil {
		c.Close(err)
	}
}

func (c *Channel) finish(body []byte) (err error) {
	var answer share
	if json.Unmarshal(body, &answer) != nil {
		return errAltered
	}
	if c.out, c.in, err = c.socket.keys.finish(c.opening, answer); err == nil {
		c.opening = nil
		close(c.ready)
	}
	return err
}

func (c *Channel) deliver(body []byte) error {
	message, err := c.in.open(body)
	if err != nil {
		return err
	}
	var step wire.Step
	if json.Unmarshal(message, &step) != nil {
		return errors.New("a message is malformed")
	}
	return c.handle(step)
}
