package gateway

import (
	"net/http"
	"time"

	"cortex/lib/api"
	"cortex/lib/service"
)

// publish never waits: a subscriber that has fallen behind is told that anything may have changed. g.mu is held.
func (g *gateway) publish(kind, device string) {
	for events := range g.subscribers {
		switch cap(events) - len(events) {
		case 0:
		case 1:
			events <- api.DeviceEvent{Type: api.DevicesChanged, Time: time.Now()}
		default:
			events <- api.DeviceEvent{Type: kind, Device: device, Time: time.Now()}
		}
	}
}

func (g *gateway) serveEvents(w http.ResponseWriter, r *http.Request) {
	events := make(chan api.DeviceEvent, 256)
	events <- api.DeviceEvent{Type: api.DevicesChanged, Time: time.Now()}
	g.mu.Lock()
	g.subscribers[events] = struct{}{}
	g.mu.Unlock()
	defer func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.subscribers, events)
	}()
	for send := service.Lines(w); ; {
		select {
		case event := <-events:
			if send(event) != nil {
				return
			}
		case <-r.Context().Done():
			return
		}
	}
}
