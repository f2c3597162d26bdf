package messenger

import (
	"context"
	"net/http"
	"time"

	"github.com/gorilla/websocket"
)

var upgrader = websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}

// serveLink makes a connection the one that events go to, and passes on what the bot sends over it.
func (s *Server) serveLink(w http.ResponseWriter, req *http.Request, greet func(*websocket.Conn), receive func(*websocket.Conn, []byte)) {
	conn, err := upgrader.Upgrade(w, req, nil)
	if err != nil {
		return // it has answered
	}
	defer func() { _ = conn.Close() }()
	var frozen bool
	s.change(func() {
		if frozen, s.freezing = s.freezing, false; frozen {
			s.down = true
		} else {
			s.link = conn
			greet(conn)
		}
	})
	for {
		_, data, err := conn.ReadMessage()
		if err != nil {
			break
		} else if !frozen {
			s.change(func() { receive(conn, data) })
		}
	}
	s.change(func() {
		if s.link == conn {
			s.link = nil
		}
	})
}

func (s *Server) acknowledgeLocked(id string, answer []byte) {
	select {
	case s.acks[id] <- answer:
	default:
	}
}

// deliver sends the frame that build makes for an id, again on each new link, and returns the acknowledgement.
func (s *Server) deliver(ctx context.Context, kind int, build func(id string) []byte) ([]byte, error) {
	id, ack := s.nextID("envelope-"), make(chan []byte, 1)
	frame := build(id)
	s.change(func() { s.acks[id] = ack })
	defer s.change(func() { delete(s.acks, id) })
	var sentOn *websocket.Conn
	for tick := time.Tick(10 * time.Millisecond); ; {
		s.change(func() {
			if s.link != nil && s.link != sentOn {
				sentOn = s.link
				_ = sentOn.WriteMessage(kind, frame) // then the next link gets it
			}
		})
		select {
		case answer := <-ack:
			return answer, nil
		case <-tick:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
