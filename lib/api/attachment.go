package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/gorilla/websocket"

	"cortex/lib/run"
	"cortex/lib/wire"
)

// ClockHeader carries the device's wire.Clock, as JSON, in the answer to a caller's upgrade.
const ClockHeader = "Cortex-Clock"

const (
	// quietWait is how long a break may last before the caller hears of it.
	quietWait = 2 * time.Second
	// lateGrace is how long past a run's own limit its device may take to come back with the result.
	lateGrace = 30 * time.Second
)

// An attachment keeps a call attached to its device. Each socket to the gateway lasts as long as
// one connection of the device does.
type attachment struct {
	gateway  *Gateway
	req      Request
	call     *run.Call
	deadline time.Time // of the run, if it has one
}

// follow returns the run's exit. It stops waiting for an absent device when ctx ends, and stops
// altogether when live does.
func (a *attachment) follow(ctx, live context.Context, link *wire.Link) (*wire.Exit, error) {
	for {
		exit, err := a.receive(live, link)
		if exit != nil || err != nil {
			return exit, err
		}
		if link, err = a.redial(ctx, live); err != nil {
			return nil, err
		}
	}
}

// receive serves one socket. It returns neither an exit nor an error if that socket broke.
func (a *attachment) receive(live context.Context, link *wire.Link) (*wire.Exit, error) {
	defer link.Close() // which tells the gateway to release the run
	defer context.AfterFunc(live, link.Close)()
	a.call.Attach(link)
	for {
		message, _, err := link.Receive()
		if closed, ok := errors.AsType[*websocket.CloseError](err); ok && closed.Code == websocket.CloseProtocolError {
			return nil, &Error{Code: wire.CodeProtocol, Message: closed.Text}
		}
		if err != nil {
			return nil, context.Cause(live)
		}
		var exit *wire.Exit
		frame, err := wire.ParseFrame(message)
		if err == nil {
			exit, err = a.call.Receive(frame)
		}
		if err != nil {
			return nil, &Error{Code: wire.CodeProtocol, Message: fmt.Sprintf("%s: %v", a.req.Device, err)}
		}
		if exit != nil {
			return exit, nil
		}
	}
}

// redial waits for the gateway and the device for as long as the run may still be going there.
func (a *attachment) redial(ctx, live context.Context) (*wire.Link, error) {
	patience := wire.UnattendedLimit
	if !a.deadline.IsZero() {
		patience = max(time.Until(a.deadline), 0) + lateGrace
	}
	waiting, cancel := context.WithTimeout(live, patience)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	back := a.announceWait()
	for {
		link, _, err := a.gateway.dialDevice(waiting, a.req, true)
		switch {
		case err == nil:
			back(true)
			return link, nil
		case HasCode(err, CodeUnknownDevice):
			back(false)
			return nil, &Error{Code: wire.CodeUnknown, Message: "outcome unknown: " + err.Error()}
		}
		select {
		case <-time.After(100 * time.Millisecond): // the whole hub may be restarting
			continue
		case <-waiting.Done():
		}
		back(false)
		if live.Err() != nil {
			return nil, context.Cause(live)
		}
		return nil, &Error{Code: wire.CodeUnknown, Message: fmt.Sprintf(
			"outcome unknown: %s went out of reach while the command was under way, and is not back", a.req.Device)}
	}
}

// announceWait tells the caller of a break that lasts. The function it returns ends the wait.
func (a *attachment) announceWait() (end func(back bool)) {
	if a.req.Waiting == nil {
		return func(bool) {}
	}
	told := make(chan struct{})
	timer := time.AfterFunc(quietWait, func() {
		a.req.Waiting(true)
		close(told)
	})
	return func(back bool) {
		if !timer.Stop() {
			if <-told; back {
				a.req.Waiting(false)
			}
		}
	}
}

// dialDevice opens a socket for one run. To resume, it waits for an offline device until ctx ends.
func (g *Gateway) dialDevice(ctx context.Context, req Request, resume bool) (*wire.Link, wire.Clock, error) {
	query := url.Values{"device": {req.Device}, "caller": {req.Caller}, "session": {req.Session}}
	if resume {
		query.Set("resume", "1")
	} else if req.MaxWait > 0 {
		query.Set("wait", req.MaxWait.String())
	}
	var clock wire.Clock
	link, err := retry(ctx, g.client, func() (*wire.Link, error) {
		// The dialer heeds ctx only until it has connected, and the wait comes after that.
		stop := func() bool { return true }
		defer func() { stop() }()
		dialer := websocket.Dialer{
			WriteBufferSize: wire.MaxFrame, WriteBufferPool: wire.WriteBuffers,
			NetDialContext: func(dialing context.Context, network, addr string) (net.Conn, error) {
				conn, err := g.dial(dialing, network, addr)
				if err == nil {
					stop = context.AfterFunc(ctx, func() { _ = conn.Close() })
				}
				return conn, err
			},
		}
		conn, resp, err := dialer.DialContext(ctx, "ws://gateway/v1/run?"+query.Encode(), nil)
		if resp != nil {
			defer func() { _ = resp.Body.Close() }()
		}
		if errors.Is(err, websocket.ErrBadHandshake) {
			return nil, g.refusal(resp)
		}
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal([]byte(resp.Header.Get(ClockHeader)), &clock); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
		return wire.NewLink(conn, 0), nil
	})
	return link, clock, err
}
