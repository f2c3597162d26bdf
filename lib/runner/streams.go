package runner

import (
	"cmp"
	"net/http"
	"strconv"

	"cortex/lib/api"
	"cortex/lib/service"
)

func follows(r *http.Request) bool {
	follow, _ := strconv.ParseBool(r.FormValue("follow"))
	return follow
}

func (h handlers) listSessions(w http.ResponseWriter, r *http.Request) {
	if !follows(r) {
		service.Reply(w, h.sessions.List())
		return
	}
	send, sent := service.Lines(w), map[string]int{}
	for {
		changed := h.sessions.Changed()
		for _, info := range h.sessions.List() {
			if sent[info.ID] != info.LastSeq && send(info) != nil {
				return
			}
			sent[info.ID] = info.LastSeq
		}
		if !await(r, changed) {
			return
		}
	}
}

// streamEvents reads from the journal at the caller's pace, so a slow caller holds nothing up.
func (h handlers) streamEvents(w http.ResponseWriter, r *http.Request) {
	s, err := h.sessions.Get(r.PathValue("id"))
	if err != nil {
		service.Fail(w, err)
		return
	}
	after, err := strconv.Atoi(cmp.Or(r.FormValue("after"), "0"))
	if err != nil || after < 0 {
		service.Fail(w, &api.Error{Status: http.StatusBadRequest, Message: "after must be a sequence number"})
		return
	}
	changed := s.Changed()
	events, err := s.Events(after)
	if err != nil {
		service.Fail(w, err)
		return
	}
	for send := service.Lines(w); ; {
		for _, e := range events {
			if send(e) != nil {
				return
			}
			after = e.Seq
		}
		if len(events) == 0 && (!follows(r) || !await(r, changed)) {
			return
		}
		changed = s.Changed()
		if events, err = s.Events(after); err != nil {
			// A clean end would pass for the end of the log. The client asks again, and is told why.
			panic(http.ErrAbortHandler)
		}
	}
}

// await reports whether there was a change before the caller left.
func await(r *http.Request, changed <-chan struct{}) bool {
	select {
	case <-changed:
		return true
	case <-r.Context().Done():
		return false
	}
}
