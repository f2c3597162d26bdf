package api

import "time"

// quietWait is how long a break may last before the caller hears of it.
const quietWait = 2 * time.Second

// A herald tells a caller of the breaks that last. It does so from a goroutine of its own, as the
// caller may be stuck on a full pipe, and resuming must not wait for that.
type herald struct {
	tell   func(waiting bool) // may be nil
	states chan bool          // holds the latest that it has not seen
	done   chan struct{}
}

func (h *herald) broken() { h.set(true) }
func (h *herald) mended() { h.set(false) }

func (h *herald) set(broken bool) {
	if h.tell == nil {
		return
	}
	if h.states == nil {
		h.states, h.done = make(chan bool, 1), make(chan struct{})
		go h.run()
	}
	select {
	case <-h.states:
	default:
	}
	h.states <- broken
}

func (h *herald) run() {
	defer close(h.done)
	var lasted <-chan time.Time
	for told := false; ; {
		select {
		case broken, open := <-h.states:
			if !open {
				return
			}
			if lasted = nil; broken && !told {
				lasted = time.After(quietWait)
			} else if !broken && told {
				told = false
				h.tell(false)
			}
		case <-lasted:
			told = true
			h.tell(true)
		}
	}
}

// close returns once it has said its last.
func (h *herald) close() {
	if h.states != nil {
		close(h.states)
		<-h.done
	}
}
