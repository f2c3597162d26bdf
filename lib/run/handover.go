package run

import (
	"time"

	"cortex/lib/wire"
)

// A Handover is all that an idle host knows. With it another process goes on as the same instance,
// so a run that was on its way starts there, and one that has ended never does.
//
// It passes from one release to the next as JSON.
type Handover struct {
	wire.Clock
	Spent []wire.ID `json:"spent"`
}

// Handover is for a host that is neither busy nor connected. It must stay so if the result is used.
func (h *Host) Handover() Handover {
	h.mu.Lock()
	defer h.mu.Unlock()
	state := Handover{Clock: h.Clock()}
	for _, spent := range h.spent.queue {
		if state.Uptime()-spent.id.Clock().Uptime() < newFor { // age alone refuses the rest
			state.Spent = append(state.Spent, spent.id)
		}
	}
	return state
}

// ResumeHost returns a disconnected host that goes on from a handover. Each may be used only once.
func ResumeHost(handle Handler, from Handover) *Host {
	h := NewHost(handle)
	h.instance, h.born = from.Instance, time.Now().Add(-from.Uptime())
	for _, id := range from.Spent {
		h.spent.add(id)
	}
	return h
}
