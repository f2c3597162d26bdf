package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	runs "cortex/lib/run"
	"cortex/lib/wire"
)

// A hub is as much of one as a single device needs. The real one runs only on Linux.
type hub struct {
	t       *testing.T
	url     string
	sockets chan *websocket.Conn
	link    *wire.Link
	hello   wire.Hello
	beat    wire.Heartbeat // the latest
}

func startHub(t *testing.T) *hub {
	h := &hub{t: t, sockets: make(chan *websocket.Conn, 16)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if socket, err := new(websocket.Upgrader).Upgrade(w, r, nil); err == nil {
			h.sockets <- socket
		}
	}))
	t.Cleanup(server.Close)
	h.url = "ws://" + server.Listener.Addr().String()
	return h
}

// welcome takes the next socket that says hello, and passes over those of checks.
func (h *hub) welcome() {
	for socket := range h.sockets {
		if socket.ReadJSON(&h.hello) == nil {
			h.link = wire.NewLink(socket, 0)
			h.t.Cleanup(h.link.Close)
			h.send(wire.Welcome{Type: wire.TypeWelcome, Capabilities: []string{wire.CapRun}})
			go keepBeating(h.link)
			return
		}
	}
}

func keepBeating(link *wire.Link) {
	for tick := time.Tick(50 * time.Millisecond); link.SendJSON(wire.Heartbeat{Type: wire.TypeHeartbeat}) == nil; {
		<-tick
	}
}

// receive returns the next frame, or none for a JSON message.
func (h *hub) receive() wire.Frame {
	message, isFrame, err := h.link.Receive()
	must(h.t, err)
	if !isFrame {
		h.beat = wire.Heartbeat{}
		must(h.t, json.Unmarshal(message, &h.beat))
		return wire.Frame{}
	}
	frame, err := wire.ParseFrame(message)
	must(h.t, err)
	return frame
}

func (h *hub) send(message any) { must(h.t, h.link.SendJSON(message)) }

// call performs a run, and returns its error message.
func (h *hub) call(action string, params any, stdin []byte, result any) string {
	id := h.hello.NewID()
	text, err := json.Marshal(params)
	must(h.t, err)
	call := runs.NewCall(id, action, text)
	call.Attach(h.link)
	go func() {
		w := call.Writer(wire.StreamStdin)
		_, _ = io.Copy(w, bytes.NewReader(stdin)) // the exit tells of a failure
		_ = w.Close()
	}()
	var exit *wire.Exit
	for exit == nil {
		if frame := h.receive(); frame.ID == id {
			exit, err = call.Receive(frame)
			must(h.t, err)
		}
	}
	call.Close(nil)
	must(h.t, h.link.Send(wire.Frame{Kind: wire.KindRelease, ID: id}.Append(nil)))
	if exit.Error == "" && result != nil {
		must(h.t, json.NewDecoder(call.Reader(wire.StreamResult)).Decode(result))
	}
	return exit.Error
}

func (h *hub) mustCall(action string, params any, stdin []byte, result any) {
	h.t.Helper()
	if message := h.call(action, params, stdin, result); message != "" {
		h.t.Fatalf("%s: %s", action, message)
	}
}

// awaitSuccessor reads until the link ends, and welcomes whoever comes next.
func (h *hub) awaitSuccessor() {
	for {
		_, _, err := h.link.Receive()
		if closed, ok := errors.AsType[*websocket.CloseError](err); ok && closed.Code != websocket.CloseAbnormalClosure && closed.Text != wire.ReasonUpdate {
			h.t.Errorf("the client left with %v", closed)
		}
		if err != nil {
			h.welcome()
			return
		}
	}
}
